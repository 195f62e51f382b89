use itertools::Itertools;
use naga::back::{hlsl, msl, pipeline_constants, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::*;
use crate::backend::cases::{BASE, Case};
use crate::backend::{Backend, BackendKind};
use crate::check::check_case;
use crate::plan::{Schedule, Workgroup};
use crate::{Error, Event, Predictor};

const WORKGROUP: Workgroup = Workgroup { threads: 256, rows: 4 };

fn gpu() -> Backend {
    Backend::new(BackendKind::Gpu, None).unwrap_or_else(|error| panic!("{error}"))
}

fn parse(shader: Shader) -> naga::Module {
    naga::front::wgsl::parse_str(shader.source())
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(shader.source())))
}

#[test]
fn every_shader_translates_to_msl_hlsl_and_spirv() {
    for shader in Shader::ALL {
        let module = parse(shader);
        let info = Validator::new(ValidationFlags::all(), Capabilities::default())
            .validate(&module)
            .unwrap();
        let constants = shader
            .constants(WORKGROUP)
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .collect();
        let entry = Some((naga::ShaderStage::Compute, "main"));
        let (module, info) =
            pipeline_constants::process_overrides(&module, &info, entry, &constants).unwrap();

        let options = msl::Options { lang_version: (2, 0), ..Default::default() };
        let (metal, translation) =
            msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(metal.contains("kernel void") && translation.entry_point_names[0].is_ok());
        let (mut direct_x, options, pipeline) =
            (String::new(), hlsl::Options::default(), Default::default());
        hlsl::Writer::new(&mut direct_x, &options, &pipeline).write(&module, &info, None).unwrap();
        assert!(direct_x.contains("[numthreads("));
        assert!(spv::write_vec(&module, &info, &Default::default(), None).unwrap().len() > 100);
    }
}

#[test]
fn shared_structs_have_the_offsets_that_naga_gives_them() {
    use uniforms::*;
    let module = parse(Shader::Levels);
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
    let broken = Shader::Levels.source().replace("return 1.0 - y * y;", "return 1.001 - y * y;");
    backend.gpu().unwrap().pipeline_from(Shader::Levels, &broken, WORKGROUP);
    let comparisons = check_case(&backend, &BASE).unwrap();
    let ok = |tensor: &str| {
        comparisons.iter().find(|comparison| comparison.tensor == tensor).unwrap().ok
    };
    assert!(ok("probabilities") && !ok("gradient of compose.weight"));
}

#[test]
fn a_fused_step_takes_few_dispatches_and_allocates_nothing() {
    let (backend, job) = (
        gpu(),
        Case {
            dimensions: [100, 30, 130],
            tokens: 50,
            sentences: 30,
            batch_size: 30,
            labelled: 1.0,
            ..BASE
        }
        .job(),
    );
    let (tuning, batch) = (backend.tuning(&job), (0..30).collect_vec());
    let mut engine = backend.start_tuned(&job, tuning).unwrap();
    let [first, second] = [(); 2].map(|()| {
        engine.train(&[&batch]).unwrap();
        engine.take_profile(Watch::Nothing)
    });
    assert!(tuning.schedule == Schedule::Fused && (5..=10).contains(&second.dispatches));
    assert_eq!(first.device_bytes, second.device_bytes);
}

#[test]
fn a_job_over_the_binding_limit_is_split_by_members_and_by_sentences() {
    let case = crate::backend::cases::built_in()
        .into_iter()
        .find(|case| case.binding_bytes.is_some())
        .unwrap();
    let (backend, job) = (gpu(), case.job());
    let engine =
        GpuEngine::new(backend.gpu().unwrap(), &job, backend.tuning(&job), case.binding_bytes)
            .unwrap();
    let nodes: usize =
        job.sentences[..job.batch_size].iter().map(|sentence| sentence.tree.nodes().len()).sum();
    assert!(engine.sizes.crew < job.members.len() && 2 * engine.sizes.slots < nodes);
}

#[test]
fn a_tree_over_the_binding_limit_is_refused_by_name() {
    let case = Case { chains: true, tokens: 500, binding_bytes: Some(24_000), ..BASE };
    let message = check_case(&gpu(), &case).unwrap_err().to_string();
    assert!(message.contains("500 tokens") && message.contains("24000"), "{message}");
}

#[test]
fn a_lost_device_is_an_error() {
    let (backend, job) = (gpu(), BASE.job());
    let mut engine = backend.start_tuned(&job, backend.tuning(&job)).unwrap();
    engine.train(&[&[0, 1]]).unwrap();
    backend.gpu().unwrap().device.destroy();
    let result = engine.train(&[&[2, 3]]).and_then(|()| engine.losses());
    assert!(matches!(result, Err(crate::Error::Gpu(_))), "{result:?}");
}

#[test]
fn a_dropped_submission_is_an_error() {
    let (backend, job) = (gpu(), BASE.job());
    let mut engine =
        GpuEngine::new(backend.gpu().unwrap(), &job, backend.tuning(&job), None).unwrap();
    engine.train(&[&[0, 1]]).unwrap();
    engine.updates += 1;
    assert!(engine.losses().unwrap_err().to_string().contains("dropped"));
}

/// `auto`, as on a machine where this adapter is worth taking for any job.
fn auto() -> Backend {
    Backend { kind: BackendKind::Auto, eager: true, ..gpu() }
}

fn demo() -> (crate::Config, Vec<crate::Example>) {
    let config = crate::Config::preset("demo", "".as_ref()).unwrap();
    (crate::Config { epochs: 3, learned_dim: 6, ..config }, crate::demo_corpus().0[..40].into())
}

#[test]
fn under_auto_a_run_whose_device_is_lost_goes_on_with_the_cpu() {
    let ((config, examples), backend, mut seen) = (demo(), auto(), Vec::new());
    let observe = |event| match event {
        Event::Progress { epoch: 2, .. } => {
            backend.gpu.get().unwrap().as_ref().unwrap().device.destroy()
        }
        Event::Stage(stage) => {
            seen.push(format!("{:?} {}", stage.device.backend, stage.epochs_done))
        }
        Event::FellBack { cause } => seen.push(cause),
        _ => {}
    };
    let rescued = crate::train(&config, &examples, &[], &backend, observe).unwrap();
    assert!(seen[0] == "Gpu 0" && seen[1].contains("failed") && seen[2] == "Cpu 1", "{seen:?}");
    let whole = crate::train(&config, &examples, &[], &Backend::default(), |_| {}).unwrap();
    let [rescued, whole] = [rescued, whole].map(|model| model.predict("[[Vim]] beats it").unwrap());
    assert!((rescued.spans[0].probabilities[0] - whole.spans[0].probabilities[0]).abs() < 1e-3);
}

#[test]
fn a_bad_driver_is_refused_by_gpu_and_left_by_auto() {
    let (config, examples) = demo();
    let model = crate::train(&config, &examples, &[], &Backend::default(), |_| {}).unwrap();
    let broken = Shader::Levels.source().replace("w[3] * x.w", "w[3] * x.z");
    let [strict, lenient] = [gpu(), auto()].map(|backend| {
        let device = backend.gpu.get().unwrap().as_ref().unwrap();
        for (threads, rows) in [(128, 8), (256, 4)] {
            device.pipeline_from(Shader::Levels, &broken, Workgroup { threads, rows });
        }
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
fn too_little_memory_is_an_error_or_under_auto_the_cpu() {
    let job = Case { chains: true, tokens: 500, ..BASE }.job();
    let small = auto().with_binding_limit(Some(24_000));
    assert_eq!(small.start(&job, 0.0).unwrap().1.backend, BackendKind::Cpu);

    let backend = gpu();
    backend.gpu().unwrap().storage("more than there is", 1 << 45);
    assert!(matches!(backend.start(&job, 0.0), Err(Error::Gpu(_))));
}

#[test]
fn one_huge_tree_is_cut_into_submissions_within_the_budget() {
    let case =
        Case { tokens: 10_000, chains: true, sentences: 1, batch_size: 1, members: 4, ..BASE };
    let (backend, job) = (gpu(), Case { dimensions: [200, 40, 240], labelled: 1.0, ..case }.job());
    let mut engine = backend.start_tuned(&job, backend.tuning(&job)).unwrap();
    engine.take_profile(Watch::HostOnly);
    engine.train(&[&[0]]).unwrap();
    let budget =
        if backend.gpu().unwrap().adapter.discrete { DISCRETE_BUDGET } else { INTEGRATED_BUDGET };
    assert!((1..=budget).contains(&engine.take_profile(Watch::Nothing).heaviest_submission));
}

#[test]
fn dispatches_that_are_cut_give_the_same_gradients() {
    let (backend, job) = (gpu(), Case { dimensions: [30, 9, 20], ..BASE }.job());
    let [whole, cut] = [usize::MAX, 1].map(|budget| {
        let tuning = Tuning { schedule: Schedule::Wide, ..backend.tuning(&job) };
        let mut engine = GpuEngine::new(backend.gpu().unwrap(), &job, tuning, None).unwrap();
        engine.stream.budget = budget;
        engine.gradients(&[0, 1, 2, 3]).unwrap()
    });
    assert!(whole == cut);
}
