//! `cargo run --example label`

fn main() -> gbrnn::Result<()> {
    let model = gbrnn::Model::english();
    for span in model.predict("[[Android]] beats [[iOS]]")?.spans {
        println!("bytes {:?}: {} {:?}", span.range, span.label, span.probabilities);
    }
    Ok(())
}
