//! `cargo bench --bench library`: the library's calls, on 100 and on 20,000 generated sentences.

use divan::Bencher;
use divan::counter::ItemsCount;
use gbrnn::{Backend, Config, Example, Model, Predictor, ReadOptions, Reader};

const SIZES: [usize; 2] = [100, 20_000];

fn main() {
    divan::main();
}

fn paper(epochs: usize) -> Config {
    Config { epochs, learned_dim: 130, ..Config::preset("paper", "".as_ref()).unwrap() }
}

fn trees(count: usize) -> Vec<Example> {
    gbrnn::bench::generate(count, 2 * count)
}

fn texts(count: usize) -> Vec<Example> {
    trees(count).into_iter().map(|example| Example::new(example.text)).collect()
}

fn model(count: usize) -> Model {
    gbrnn::train(&paper(0), &trees(count), &[], &Backend::default(), |_| {}).unwrap()
}

#[divan::bench(args = SIZES, max_time = 1)]
fn read(bencher: Bencher, count: usize) {
    let rows: String = texts(count).iter().map(|example| format!("{},a\n", example.text)).collect();
    let reader =
        || Reader::from_text("a.csv", format!("text,label\n{rows}"), &ReadOptions::default());
    bencher.counter(ItemsCount::new(count)).bench_local(|| reader().unwrap().count());
}

#[divan::bench(args = SIZES, max_time = 1)]
fn train(bencher: Bencher, count: usize) {
    let config = paper(1);
    let examples = trees(count);
    let backend = Backend::default();
    bencher
        .counter(ItemsCount::new(count))
        .bench_local(|| gbrnn::train(&config, &examples, &[], &backend, |_| {}).unwrap());
}

#[divan::bench(args = SIZES, max_time = 1)]
fn save_and_load(bencher: Bencher, count: usize) {
    let model = model(count);
    let file = tempfile::NamedTempFile::new().unwrap();
    bencher.bench_local(|| model.save(&file).and_then(|()| Model::load(&file)).unwrap());
}

#[divan::bench(args = SIZES, max_time = 1)]
fn predict_many(bencher: Bencher, count: usize) {
    let model = model(count);
    let examples = texts(count);
    let backend = Backend::default();
    let predictor = Predictor::new(&model, &backend);
    bencher.counter(ItemsCount::new(count)).bench_local(|| predictor.predict(&examples).unwrap());
}

#[divan::bench(max_time = 1)]
fn english_first_answer() -> gbrnn::Prediction {
    Model::english().predict("[[Android]] beats [[iOS]]").unwrap()
}

#[divan::bench(max_time = 1)]
fn predict_one(bencher: Bencher) {
    let model = model(100);
    bencher.bench_local(|| {
        model.predict("Honestly, [[Android]] does not beat [[iOS]] these days.").unwrap()
    });
}
