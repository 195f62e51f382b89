//! The library's remedies, in terms of the command's flags.

use gbrnn::{Cause, Error, Remedy};
use itertools::Itertools;

/// An error's message, with advice where there is any.
pub fn explain(error: &Error) -> String {
    match error.remedy() {
        Some(remedy) => format!("{error}; {}", advice(remedy)),
        None => error.to_string(),
    }
}

/// The same for an error that ends the command.
pub fn explain_stop(error: &Error) -> String {
    let more = if error.is_skippable() { "; --skip-bad goes on past bad records" } else { "" };
    explain(error) + more
}

/// A note on a file, with advice where there is any.
pub fn explain_note(note: &Cause) -> String {
    note.remedy().map_or_else(|| note.to_string(), |remedy| format!("{note}; {}", advice(remedy)))
}

/// How a key of the config is given.
pub fn flag(key: &str, value: Option<&str>) -> String {
    match (key, value) {
        (_, None) => format!("--{key}"),
        ("init", Some(value)) => format!("--init {value}"),
        (_, Some(value)) => format!("--set {key}={value}"),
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
        Remedy::NameTrainingData => "pass the data as --train FILE".into(),
        Remedy::NameDevData => "it needs --dev, or a `holdout` above 0".into(),
        Remedy::NameLabelColumn => "a table needs a `label` column, or --column label=NAME".into(),
        Remedy::MapLabel(label) => {
            format!("rename it with --label-map {label}=NAME, or drop it with --label-map {label}=")
        }
        Remedy::UseOtherVectors => "without it, give --vectors a model folder, a GloVe, word2vec \
                                    or fastText file, or `none`"
            .into(),
        Remedy::SetTrials => "set --trials".into(),
        Remedy::GetData { downloads, own } => {
            format!("{}, or name another --data-dir", super::data::advice(downloads, own))
        }

        Remedy::SetEncoding(name) => format!("try --encoding {name}"),
        Remedy::NameFields(fields) => {
            let flags =
                fields.iter().map(|(role, name)| format!("--column {role}={}", quoted(name)));
            format!("try {}", flags.format(" "))
        }
        Remedy::NameFieldsOrReadLines(fields) => {
            advice(&Remedy::NameFields(fields.clone()))
                + ", or --format text for a text on each line"
        }
        Remedy::NameSheet => "--sheet names another".into(),
        Remedy::SetDateOrder => "pass --dates day-first, month-first or year-first".into(),
    }
}

/// As a shell needs it.
fn quoted(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    if is_plain { name.into() } else { format!("'{}'", name.replace('\'', r"'\''")) }
}
