//! The library's remedies, in terms of the command's flags.

use gbrnn::{Error, Remedy};
use itertools::Itertools;

/// An error's message, with advice where there is any.
pub fn explain(error: &Error) -> String {
    match error.remedy() {
        Some(remedy) => format!("{error}; {}", advice(remedy)),
        None => error.to_string(),
    }
}

fn advice(remedy: &Remedy) -> String {
    match remedy {
        Remedy::UseCpu => "use --backend cpu".into(),
        Remedy::ShrinkBatch => "try a smaller --batch-size, or --backend cpu".into(),
        Remedy::ChooseDevice => "`gbrnn devices` lists what --device takes".into(),
        Remedy::CheckDriver => {
            "run `gbrnn check`, and update the driver or use another --backend".into()
        }

        Remedy::LowerRate => "lower --learning-rate, or raise `damping`".into(),
        Remedy::StartAfresh => "leave out --resume to start afresh".into(),

        Remedy::SetEncoding(name) => format!("try --encoding {name}"),
        Remedy::NameFields(fields) => {
            let flags =
                fields.iter().map(|(role, name)| format!("--column {role}={}", quoted(name)));
            format!("try {}", flags.format(" "))
        }
    }
}

/// As a shell needs it.
fn quoted(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    if is_plain { name.into() } else { format!("'{}'", name.replace('\'', r"'\''")) }
}
