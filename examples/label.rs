//! `cargo run --example label`, after `gbrnn train` has written `demo.safetensors`.

fn main() -> gbrnn::Result<()> {
    let model = gbrnn::Model::load("demo.safetensors")?;
    for span in model.predict("[[Android]] beats [[iOS]]")?.spans {
        println!("bytes {:?}: {} {:?}", span.range, span.label, span.probabilities);
    }
    Ok(())
}
