use itertools::Itertools;
use naga::back::{hlsl, msl, pipeline_constants, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::shaders::Shader;
use super::*;
use crate::backend::cases::{BASE, Case};
use crate::backend::profile::Work;
use crate::backend::{Backend, BackendKind, BreakEven, Choice, Schedule, Session, TuningStore};
use crate::bench::{Setting, Workload, generate};
use crate::check::check_case;
use crate::{Error, Event, Predictor};

fn gpu() -> Backend {
    Backend::new(BackendKind::Gpu, None).unwrap_or_else(|error| panic!("{error}"))
}

/// Every shader, as the fused and the wide schedule train and predict with it.
fn all_variants() -> Vec<Variant> {
    let job = Case { dimensions: [100, 30, 130], ..BASE }.job();
    let layout = Layout::new(job.shape, 4);
    let modes = [Mode::Train, Mode::Infer(Output::Vectors)];
    let variants = |(schedule, mode)| {
        let tuning = Tuning { schedule, ..Tuning::candidates(&job)[0] };
        let specialization = Specialization::new(&job, &layout, tuning);
        specialization.variants(&specialization.program(&layout, mode))
    };
    itertools::iproduct!([Schedule::Fused, Schedule::Wide], modes)
        .flat_map(variants)
        .unique()
        .collect()
}

fn parse(variant: &Variant) -> naga::Module {
    let source = variant.source();
    naga::front::wgsl::parse_str(source)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)))
}

#[test]
fn every_shader_translates_to_msl_hlsl_and_spirv() {
    let variants = all_variants();
    assert_eq!(
        variants.iter().map(|variant| variant.id.shader).unique().count(),
        Shader::ALL.len()
    );
    for variant in variants {
        let module = parse(&variant);
        let info = Validator::new(ValidationFlags::all(), Capabilities::default())
            .validate(&module)
            .unwrap();
        let constants =
            variant.constants().into_iter().map(|(name, value)| (name.into(), value)).collect();
        let entry = Some((naga::ShaderStage::Compute, "main"));
        let (module, info) =
            pipeline_constants::process_overrides(&module, &info, entry, &constants).unwrap();
        let shared = module
            .global_variables
            .iter()
            .filter(|(_, it)| it.space == naga::AddressSpace::WorkGroup);
        let bytes: u32 =
            shared.map(|(_, it)| module.types[it.ty].inner.size(module.to_ctx())).sum();
        assert!(bytes <= wgpu::Limits::default().max_compute_workgroup_storage_size);

        let options = msl::Options { lang_version: (2, 0), ..Default::default() };
        let (metal, translation) =
            msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(metal.contains("kernel void") && translation.entry_point_names[0].is_ok());
        let mut direct_x = String::new();
        let options = hlsl::Options::default();
        let pipeline = Default::default();
        hlsl::Writer::new(&mut direct_x, &options, &pipeline).write(&module, &info, None).unwrap();
        assert!(direct_x.contains("[numthreads("));
        assert!(spv::write_vec(&module, &info, &Default::default(), None).unwrap().len() > 100);
    }
}

#[test]
fn shared_structs_have_the_offsets_that_naga_gives_them() {
    use uniforms::*;
    let modules = all_variants().iter().map(parse).collect_vec();
    let module = &modules[0];
    for (name, size, offsets) in [
        ("Operand", size_of::<Operand>(), Operand::OFFSETS),
        ("Op", size_of::<Op>(), Op::OFFSETS),
        ("Block", size_of::<Block>(), Block::OFFSETS),
        ("Member", size_of::<Member>(), Member::OFFSETS),
        ("Model", size_of::<Model>(), Model::OFFSETS),
        ("Dispatch", size_of::<Dispatch>(), Dispatch::OFFSETS),
        ("Dropout", size_of::<crate::model::dropout::Dropout>(), {
            use {crate::model::dropout::Dropout, std::mem::offset_of};
            &[
                ("stream", offset_of!(Dropout, stream)),
                ("threshold", offset_of!(Dropout, threshold)),
                ("keep", offset_of!(Dropout, keep)),
                ("scale", offset_of!(Dropout, scale)),
            ]
        }),
    ] {
        let (_, found) =
            module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some(name)).unwrap();
        let naga::TypeInner::Struct { members, span } = &found.inner else { panic!("{name}") };
        let theirs =
            members.iter().map(|field| (field.name.as_deref().unwrap(), field.offset as usize));
        let ours = offsets.iter().copied().filter(|(field, _)| *field != "_padding");
        assert_eq!((ours.collect_vec(), size), (theirs.collect_vec(), *span as usize), "{name}");
    }
}

#[test]
fn check_fails_when_a_shader_is_broken() {
    let backend = gpu();
    backend
        .gpu()
        .unwrap()
        .miscompiled
        .set(["return 1.0 - y * y;", "return 1.001 - y * y;"])
        .unwrap();
    let comparisons = check_case(&backend, &BASE).unwrap();
    let ok = |tensor: &str| {
        comparisons.iter().find(|comparison| comparison.tensor == tensor).unwrap().ok
    };
    assert!(ok("probabilities") && !ok("gradient of compose.weight"));
}

#[test]
fn a_large_batch_has_little_padding() {
    let setting = Setting { batch_size: 512, ..Setting::default() };
    let job = Workload::new(&generate(512, 1000), 1, setting).unwrap().job;
    let mut engine = gpu().start_tuned(&job, Tuning::candidates(&job)[0]).unwrap();
    engine.take_profile(ProfilingMode::Work);
    engine.train(&[&(0..512).collect_vec()]).unwrap();
    let work = engine.take_profile(ProfilingMode::Nothing).work;
    let [useful, padded] = [|it: &Work| it.useful, |it: &Work| it.padded]
        .map(|of| work.values().map(of).sum::<usize>());
    assert!((1.0..1.25).contains(&(padded as f64 / useful as f64)), "{work:?}");
}

#[test]
fn a_fused_step_takes_few_dispatches_and_allocates_nothing() {
    let case =
        Case { dimensions: [100, 30, 130], tokens: 50, sentences: 30, batch_size: 30, ..BASE };
    let job = Arc::new(case.job());
    let tuning = Tuning::candidates(&job)[0];
    let mut engine = gpu().start_tuned(&job, tuning).unwrap();
    let batch = (0..30).collect_vec();
    engine.take_profile(ProfilingMode::HostOnly);
    let [first, second] = [(); 2].map(|()| {
        engine.train(&[&batch]).unwrap();
        engine.take_profile(ProfilingMode::HostOnly)
    });
    assert!(tuning.schedule == Schedule::Fused && second.dispatches <= 14);
    assert_eq!(first.device_bytes, second.device_bytes);
}

/// Jobs that predict with the same layers, on other sentences and words.
fn job_sequence() -> [Job; 3] {
    let jobs = [(1, 25), (2, 40), (3, 400)]
        .map(|(seed, words)| Case { seed, words, members: 2, ..BASE }.job());
    let layers = jobs[0].members.clone();
    jobs.map(|job| {
        let members =
            layers.iter().zip(&job.members).map(|(a, b)| a.with_learned(b.learned.clone()));
        Job { members: members.collect(), hyperparameters: Vec::new(), ..job }
    })
}

#[test]
fn a_stream_keeps_its_buffers_until_it_outgrows_them() {
    let backend = gpu();
    let jobs = job_sequence().map(Arc::new);
    let mut engine =
        GpuEngine::new(backend.gpu().unwrap(), &jobs[0], Tuning::CPU, Limits::default()).unwrap();
    let parameters = engine.recorder.memory.chunks[0].parameters.clone();
    let kept = jobs.map(|job| {
        engine.load(&job).unwrap();
        engine.recorder.memory.chunks[0].parameters == parameters
    });
    assert_eq!(kept, [true, true, false]);
}

#[test]
fn a_stream_gives_the_answers_of_fresh_engines() {
    for backend in [gpu(), Backend::default()] {
        let mut session = Session::default();
        for job in job_sequence() {
            let infer = |session: &mut Session| {
                session.infer(&backend, job.clone(), &[&[0, 1, 2, 3]], Output::Vectors).unwrap().0
            };
            assert_eq!(infer(&mut session), infer(&mut Session::default()));
        }
    }
}

#[test]
fn a_job_over_the_binding_limit_is_split_by_members_and_by_sentences() {
    let case = crate::backend::cases::built_in()
        .into_iter()
        .find(|case| case.binding_bytes.is_some())
        .unwrap();
    let job = Arc::new(case.job());
    let limits = Limits { binding_bytes: case.binding_bytes, ..Limits::default() };
    let engine = GpuEngine::new(gpu().gpu().unwrap(), &job, Tuning::CPU, limits).unwrap();
    let nodes: usize =
        job.sentences[..job.batch_size].iter().map(|sentence| sentence.tree.nodes().len()).sum();
    assert!(engine.sizes.chunk < job.members.len() && 2 * engine.sizes.slots < nodes);
}

#[test]
fn a_tree_over_the_binding_limit_is_refused_by_name() {
    let case = Case { chains: true, tokens: 500, binding_bytes: Some(24_000), ..BASE };
    let message = check_case(&gpu(), &case).unwrap_err().to_string();
    assert!(message.contains("500 tokens") && message.contains("24000"), "{message}");
}

#[test]
fn a_lost_device_is_an_error() {
    let backend = gpu();
    let job = Arc::new(BASE.job());
    let mut engine = backend.start_tuned(&job, backend.tuning(&job)).unwrap();
    engine.train(&[&[0, 1]]).unwrap();
    backend.gpu().unwrap().device.destroy();
    let result = engine.train(&[&[2, 3]]).and_then(|()| engine.losses());
    assert!(matches!(result, Err(crate::Error::Gpu(_))), "{result:?}");
}

#[test]
fn a_dropped_submission_is_an_error() {
    let backend = gpu();
    let job = Arc::new(BASE.job());
    let mut engine =
        GpuEngine::new(backend.gpu().unwrap(), &job, Tuning::CPU, Limits::default()).unwrap();
    engine.train(&[&[0, 1]]).unwrap();
    engine.updates += 1;
    assert!(engine.losses().unwrap_err().to_string().contains("dropped"));
}

/// `auto`, as on a machine where this adapter has won for every job, however small.
fn auto() -> Backend {
    Backend { kind: BackendKind::Auto, prefers_gpu: true, ..gpu() }
}

fn demo() -> (crate::Config, Vec<crate::Example>) {
    let config = crate::Config::preset("demo", "".as_ref()).unwrap();
    (crate::Config { epochs: 3, learned_dim: 6, ..config }, crate::demo_corpus().0[..40].into())
}

#[test]
fn under_auto_a_run_whose_device_is_lost_goes_on_with_the_cpu() {
    let (config, examples) = demo();
    let backend = auto();
    let mut events = Vec::new();
    let observe = |event| match event {
        Event::Progress { epoch: 2, .. } => {
            backend.gpu.get().unwrap().as_ref().unwrap().device.destroy()
        }
        Event::Stage(stage) => {
            events.push(format!("{:?} {}", stage.device.backend, stage.epochs_done))
        }
        Event::FellBack { cause } => events.push(cause),
        _ => {}
    };
    let rescued = crate::train(&config, &examples, &[], &backend, observe).unwrap();
    assert!(
        events[0] == "Gpu 0" && events[1].contains("failed") && events[2] == "Cpu 1",
        "{events:?}"
    );
    let whole = crate::train(&config, &examples, &[], &Backend::default(), |_| {}).unwrap();
    let [rescued, whole] = [rescued, whole].map(|model| model.predict("[[Vim]] beats it").unwrap());
    assert!((rescued.spans[0].probabilities[0] - whole.spans[0].probabilities[0]).abs() < 1e-3);
}

#[test]
fn a_bad_driver_is_refused_by_gpu_and_left_by_auto() {
    let (config, examples) = demo();
    let model = crate::train(&config, &examples, &[], &Backend::default(), |_| {}).unwrap();
    let [strict, lenient] = [gpu(), auto()].map(|backend| {
        backend.gpu().unwrap().miscompiled.set(["k[3], w[3]", "k[2], w[3]"]).unwrap();
        backend
    });
    let predict = |backend| Predictor::new(&model, backend).predict(&examples);
    assert!(matches!(predict(&strict), Err(Error::Mismatch(_))));
    assert!(matches!(
        crate::train(&config, &examples, &[], &strict, |_| {}),
        Err(Error::Mismatch(_))
    ));
    assert!(predict(&lenient).is_ok() && lenient.fault().unwrap().contains("disagrees"));
}

#[test]
fn the_self_test_finds_faults_that_only_full_workgroups_have() {
    let job = Arc::new(Case { dimensions: [40, 20, 60], ..BASE }.job());
    for (schedule, fault) in [
        (Schedule::Fused, ["index < counts[other]", "index < counts[other] && other < 2u"]),
        (
            Schedule::Fused,
            ["partial_sums[thread] = sums +", "partial_sums[thread] = sums * f32(thread < 224u) +"],
        ),
        (Schedule::Fused, ["first_column + within % width", "within % width"]),
        (Schedule::Wide, ["min(thread / 3u, HEIGHT - 1u)", "min(thread / 3u, HEIGHT - 2u)"]),
    ] {
        let backend = gpu();
        backend.gpu().unwrap().miscompiled.set(fault).unwrap();
        let tuning = Tuning { schedule, trees: 27, ..Tuning::candidates(&job)[0] };
        let started = backend.start(&job, Choice { device: backend.info(), tuning });
        assert!(matches!(started, Err(Error::Mismatch(_))), "{fault:?}");
    }
}

#[test]
fn auto_and_gpu_take_what_was_remembered_and_time_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let store = || TuningStore::open(folder.path().join("tunings.json"));
    let backend = gpu().with_tunings(store()).on_race(|_| panic!("it was timed"));
    let job = BASE.job();
    let tuning = Tuning { schedule: Schedule::Wide, tile_threads: 64, tile_rows: 4, trees: 3 };
    let from_2e12 = BreakEven { gpu_from_flops: Some(2e12) };
    for (break_even, flops, faster) in [
        (BreakEven::NEVER, 3e12, BackendKind::Cpu),
        (from_2e12, 1e12, BackendKind::Cpu),
        (from_2e12, 3e12, BackendKind::Gpu),
    ] {
        store().remember(&backend.info(), &job, Some(tuning), Some(break_even)).unwrap();
        let auto = backend.only(BackendKind::Auto);
        auto.hardware.get_or_init(|| Some(backend.info()));
        let choice = auto.choose(&job, flops).unwrap();
        assert_eq!(
            (choice.device.backend, choice.tuning == tuning),
            (faster, faster == BackendKind::Gpu)
        );
        assert_eq!(auto.renew(&choice), Some(choice));
        assert_eq!(backend.choose(&job, 0.0).unwrap().tuning, tuning);
    }
    assert_ne!(backend.tuning(&Job { batch_size: 64, ..job }), tuning);
}

#[test]
fn too_little_memory_is_an_error_or_under_auto_the_cpu() {
    let job = Arc::new(Case { chains: true, tokens: 500, ..BASE }.job());
    let start = |backend: &Backend| backend.start(&job, backend.choose(&job, 0.0)?);
    let small = auto().with_limits(Limits { binding_bytes: Some(24_000), ..Limits::default() });
    assert_eq!(start(&small).unwrap().1.device.backend, BackendKind::Cpu);

    let backend = gpu();
    backend.gpu().unwrap().storage("more than there is", 1 << 45);
    assert!(matches!(start(&backend), Err(Error::Gpu(_))));
}

#[test]
fn one_huge_tree_is_cut_into_submissions_within_the_budget() {
    let case =
        Case { tokens: 10_000, chains: true, sentences: 1, batch_size: 1, members: 4, ..BASE };
    let backend = gpu();
    let job = Arc::new(Case { dimensions: [200, 40, 240], labelled: 1.0, ..case }.job());
    let mut engine = backend.start_tuned(&job, backend.tuning(&job)).unwrap();
    engine.take_profile(ProfilingMode::HostOnly);
    engine.train(&[&[0]]).unwrap();
    let budget =
        if backend.gpu().unwrap().adapter.discrete { DISCRETE_BUDGET } else { INTEGRATED_BUDGET };
    assert!(
        (1..=budget).contains(&engine.take_profile(ProfilingMode::Nothing).heaviest_submission)
    );
}

#[test]
fn dispatches_that_are_cut_give_the_same_gradients() {
    let backend = gpu();
    let job = Arc::new(Case { dimensions: [30, 29, 50], ..BASE }.job());
    let [whole, cut] = [usize::MAX, 1].map(|budget| {
        let tuning = Tuning { schedule: Schedule::Wide, ..backend.tuning(&job) };
        let mut engine =
            GpuEngine::new(backend.gpu().unwrap(), &job, tuning, Limits::default()).unwrap();
        engine.recorder.budget = budget;
        engine.gradients(&[0, 1, 2, 3]).unwrap()
    });
    assert!(whole == cut);
}
