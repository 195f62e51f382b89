//! `cargo run --release --example train -- reviews.csv`

use gbrnn::{Backend, Config, Event};

fn main() -> gbrnn::Result<()> {
    let examples = gbrnn::read(std::env::args().nth(1).unwrap_or("-".into()))?;
    let config = Config { members: 3, ..Config::default() };
    let model = gbrnn::train(&config, &examples, &[], &Backend::default(), |event| {
        if let Event::Epoch(report) = event {
            println!("epoch {}: loss {:.3}, dev {:?}", report.epoch, report.loss, report.dev);
        }
    })?;
    model.save("example.safetensors")
}
