//! The library, as a program that embeds it sees it.

use std::sync::atomic::{AtomicBool, Ordering};

use gbrnn::{Backend, BackendKind, Config, Error, Event, Example, Model, Predictor, Trainer};

struct Setup {
    folder: tempfile::TempDir,
    config: Config,
    examples: Vec<Example>,
}

impl Setup {
    /// Two stages, a running mean, a held-out set, and three members of which one diverges.
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let first = folder.path().join("first.txt");
        std::fs::write(&first, "it beats them :)\nit trails them :(\n".repeat(4)).unwrap();
        let mut config = Config::preset("demo", folder.path()).unwrap();
        let stage =
            format!("[{{epochs=2, batch_size=3, data=[{{file={first:?}, kind='emoticons'}}]}}]");
        for (key, value) in [
            ("stage", &*stage),
            ("members", "3"),
            ("member", "[{}, {learning_rate=1e30}]"),
            ("learned_dim", "6"),
            ("subwords", "40"),
            ("average", "0.5"),
            ("epochs", "3"),
        ] {
            config.set(key, value).unwrap();
        }
        Self { folder, config, examples: gbrnn::demo_corpus().0[..40].into() }
    }

    fn bytes(&self, model: &Model) -> Vec<u8> {
        model.save(self.folder.path().join("model")).unwrap();
        std::fs::read(self.folder.path().join("model")).unwrap()
    }

    /// Stops after every report of progress, and goes on with each backend in turn.
    fn haltingly(&self, backends: &[Backend]) -> Model {
        let checkpoint = self.folder.path().join("checkpoint");
        for (stops, backend) in backends.iter().cycle().enumerate() {
            let stop = AtomicBool::new(false);
            let trainer =
                Trainer::new(&self.config, backend).checkpoint(&checkpoint).stop_on(&stop);
            let observe = |event| {
                _ = stop.fetch_or(matches!(event, Event::Progress { .. }), Ordering::Relaxed)
            };
            match trainer.train(&self.examples, &[], observe) {
                Err(Error::Interrupted) => {}
                model => {
                    assert!(stops > 12);
                    std::fs::remove_file(checkpoint).unwrap();
                    return model.unwrap();
                }
            }
        }
        unreachable!()
    }
}

fn backend(kind: BackendKind) -> Backend {
    Backend::new(kind, None).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn a_run_that_stops_after_every_step_gives_the_same_bytes() {
    let setup = Setup::new();
    for backend in [BackendKind::Cpu, BackendKind::Gpu, BackendKind::Reference].map(backend) {
        let whole = gbrnn::train(&setup.config, &setup.examples, &[], &backend, |_| {}).unwrap();
        assert_eq!(whole.members(), 2);
        assert!(setup.bytes(&whole) == setup.bytes(&setup.haltingly(&[backend])));
    }
}

#[test]
fn a_checkpoint_goes_on_with_another_backend() {
    let setup = Setup::new();
    let backends = [BackendKind::Cpu, BackendKind::Gpu, BackendKind::Reference].map(backend);
    let [one, all] = [&backends[..1], &backends].map(|backends| {
        setup.haltingly(backends).predict("[[Vim]] beats Emacs").unwrap().spans[0].probabilities[0]
    });
    assert!((one - all).abs() < 1e-3, "{one} against {all}");
}

#[test]
fn threads_share_a_model_and_features_are_what_the_classifier_reads() {
    let setup = Setup::new();
    let config = Config { members: 1, member: Vec::new(), ..setup.config.clone() };
    let cpu = Backend::default();
    let bytes = setup.bytes(&gbrnn::train(&config, &setup.examples, &[], &cpu, |_| {}).unwrap());
    let model = Model::from_bytes(&bytes).unwrap();
    let examples = ["[[Vim]] beats [[Rust]]", ""].map(Example::marked);
    let predictor = Predictor::new(&model, &cpu).features(true);
    let [first, second] = std::thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| predictor.predict(&examples).unwrap()))
            .map(|it| it.join().unwrap())
    });
    let verdict = &first[0].as_ref().unwrap().spans[0];
    assert!(first.len() == 2 && *verdict == second[0].as_ref().unwrap().spans[0]);

    let tensors = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    let [weights, bias] = ["classify.weight", "classify.bias"]
        .map(|name| bytemuck::pod_collect_to_vec::<u8, f32>(tensors.tensor(name).unwrap().data()));
    let features = verdict.features.as_ref().unwrap();
    let read = features.up.iter().chain(&features.down).enumerate();
    let lead =
        bias[0] - bias[1] + read.map(|(at, x)| x * (weights[at] - weights[12 + at])).sum::<f32>();
    assert!((verdict.probabilities[0] - 1.0 / (1.0 + (-lead).exp())).abs() < 1e-5);
    assert!(
        features
            .up
            .iter()
            .zip(model.word_vector("Vim").unwrap())
            .all(|(a, b)| (a - b).abs() < 1e-6)
    );
}

#[test]
fn a_test_set_may_have_a_class_that_fine_tuning_keeps() {
    let setup = Setup::new();
    let config = Config { epochs: 0, ..Config::preset("demo", "".as_ref()).unwrap() };
    let model = gbrnn::train(&config, &setup.examples, &[], &Backend::default(), |_| {}).unwrap();
    let path = setup.folder.path().join("model");
    model.save(&path).unwrap();
    let [positive, negative, odd] = ["positive", "negative", "odd"].map(|class| {
        let mut example = Example::new("fine");
        example.label = gbrnn::Label::new(class);
        [example]
    });
    let tuning = Config::fine_tuning(&path).unwrap();
    assert!(tuning.check_classes(&positive, &negative).is_ok());
    assert!(tuning.check_classes(&positive, &odd).is_err());
    assert!(config.check_classes(&positive, &negative).is_err());
}

#[test]
fn more_text_than_one_job_takes_is_answered_in_order() {
    let model = Model::english();
    let padded = |word| Example::new(format!("{word}{}", " ".repeat(900_000)));
    let examples = ["great", "awful", "awful", "great", "awful"].map(padded);
    let predictions = Predictor::new(&model, &Backend::default()).predict(&examples).unwrap();
    let labels = predictions.into_iter().map(|it| it.unwrap().text.unwrap().label.to_string());
    assert!(labels.eq(["positive", "negative", "negative", "positive", "negative"]));
}
