//! `cargo bench`: the kernels of both fast backends, the parser, and this core's peak.

use divan::counter::ItemsCount;
use divan::{Bencher, black_box};
use gbrnn::bench::{BenchMode, Setting, Workload, generate};
use gbrnn::{Arch, Backend, BackendKind, Example, Parser};

const SENTENCES: usize = 600;

fn main() {
    divan::main();
}

fn workload(setting: Setting) -> Workload {
    Workload::new(&generate(SENTENCES, 18_000), 1, setting).unwrap()
}

/// Each adds kernels to the one before.
#[derive(Clone, Copy, Debug)]
enum Kernels {
    Compose,
    AndDecompose,
    AndBackward,
}

const KERNELS: [Kernels; 3] = [Kernels::Compose, Kernels::AndDecompose, Kernels::AndBackward];

fn kernels(bencher: Bencher, kind: BackendKind, kernels: Kernels, n: usize) {
    let (arch, mode) = match kernels {
        Kernels::Compose => (Arch::Rnn, BenchMode::Infer),
        Kernels::AndDecompose => (Arch::Gbrnn, BenchMode::Infer),
        Kernels::AndBackward => (Arch::Gbrnn, BenchMode::Train),
    };
    let workload = workload(Setting { arch, mode, fixed_dim: n - 30, ..Setting::default() });
    let backend = Backend::new(kind, None).unwrap();
    let mut epoch = workload.runner(&backend, workload.tuning(&backend)).unwrap();
    bencher.counter(ItemsCount::new(SENTENCES)).bench_local(|| epoch().unwrap());
}

#[divan::bench(args = KERNELS, consts = [32, 130, 300], max_time = 1)]
fn cpu<const N: usize>(bencher: Bencher, which: Kernels) {
    kernels(bencher, BackendKind::Cpu, which, N);
}

#[divan::bench(args = KERNELS, consts = [32, 130], max_time = 1)]
fn gpu<const N: usize>(bencher: Bencher, which: Kernels) {
    kernels(bencher, BackendKind::Gpu, which, N);
}

/// Items are tokens.
#[divan::bench(args = [1, 50, 500], max_time = 1)]
fn parser(bencher: Bencher, sentences: usize) {
    let sentence = "The new phone, which I bought last week, isn't nearly as good as my old one. ";
    let (parser, example) = (Parser::default(), Example::new(sentence.repeat(sentences)));
    let tokens = parser.parse(&example).unwrap().tokens.len();
    bencher.counter(ItemsCount::new(tokens)).bench_local(|| parser.parse(&example).unwrap());
}

/// Independent multiply-adds on one core, so items are floating-point operations.
#[divan::bench]
fn peak(bencher: Bencher) {
    struct Chains;
    impl pulp::WithSimd for Chains {
        type Output = usize;

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(self, simd: S) -> usize {
            let (half, rounds) = (simd.splat_f32s(black_box(0.5)), 1_000_000);
            let mut chains: [_; 12] = std::array::from_fn(|chain| simd.splat_f32s(chain as f32));
            for _ in 0..rounds {
                for chain in &mut chains {
                    *chain = simd.mul_add_e_f32s(*chain, half, half);
                }
            }
            2 * S::F32_LANES * black_box(chains).len() * rounds
        }
    }
    let run = || pulp::Arch::new().dispatch(Chains);
    bencher.counter(ItemsCount::new(run())).bench_local(run);
}
