//! `cargo bench --bench readers`: reading a million generated rows in each format.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use divan::Bencher;
use divan::counter::ItemsCount;
use gbrnn::{ReadOptions, Reader};

const ROWS: usize = 1_000_000;
const FILES: [&str; 12] = [
    "lines.txt",
    "rows.csv",
    "rows.tsv",
    "cells.csv",
    "rows.jsonl",
    "lists.json",
    "tasks.json",
    "rows.xlsx",
    "aspects.xml",
    "three.raw",
    "semeval.tsv",
    "small.trees",
];

fn main() {
    divan::main();
}

fn text(row: usize) -> String {
    format!("The soup of day {row} was lovely, but we had to wait for more than an hour")
}

/// What a file starts with, one record, and what it ends with. `TEXT` stands for the text.
fn shape(name: &str) -> [&'static str; 3] {
    match name {
        "rows.csv" => ["Sentence,Aspect,Polarity,user\n", "\"TEXT\",soup,positive,ann\n", ""],
        "rows.tsv" => ["text\tstart\tend\tlabel\n", "TEXT\t4\t8\tpositive\n", ""],
        "cells.csv" => ["text,label\n", "\"TEXT\",\"[[4,8,\"\"positive\"\"]]\"\n", ""],
        "rows.jsonl" => [
            "",
            "{\"text\":\"TEXT\",\"spans\":[{\"start\":4,\"end\":8,\"label\":\"positive\"}]}\n",
            "",
        ],
        "lists.json" => ["[", r#"{"text":"TEXT","label":[[4,8,"positive"]]},"#, r#"{"text":""}]"#],
        "tasks.json" => [
            "[",
            r#"{"data":{"text":"TEXT"},"annotations":[{"result":[{"value":{"start":4,"end":8,"labels":["positive"]}}]}]},"#,
            r#"{"data":{"text":""}}]"#,
        ],
        "aspects.xml" => [
            "<sentences>",
            r#"<sentence><text>TEXT</text><aspectTerm from="4" to="8" polarity="positive"/></sentence>"#,
            "</sentences>",
        ],
        "three.raw" => ["", "TEXT for $T$\nsoup\n1\n", ""],
        "semeval.tsv" => ["", "1\t2\t1\t1\tpositive\tTEXT\n", ""],
        "small.trees" => ["", "(3 (2 (2 The) (2 soup)) (3 (2 was) (4 lovely)))\n", ""],
        _ => ["", "__label__positive TEXT\n", ""],
    }
}

fn write(path: &Path, name: &str) -> Result<(), Box<dyn std::error::Error>> {
    if name.ends_with(".xlsx") {
        let mut workbook = rust_xlsxwriter::Workbook::new();
        let sheet = workbook.add_worksheet_with_low_memory()?;
        sheet.write_row(0, 0, ["text", "span", "label"])?;
        for row in 1..=ROWS {
            sheet.write_row(row as u32, 0, [&text(row), "soup", "positive"])?;
        }
        return Ok(workbook.save(path)?);
    }
    let [start, record, end] = shape(name);
    let mut file = BufWriter::new(File::create(path)?);
    let records = (0..ROWS).map(|row| record.replace("TEXT", &text(row)));
    for part in [start.into()].into_iter().chain(records).chain([end.into()]) {
        file.write_all(part.as_bytes())?;
    }
    Ok(file.flush()?)
}

#[divan::bench(args = FILES, sample_count = 1)]
fn read(bencher: Bencher, name: &str) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    write(&path, name).unwrap();
    bencher.counter(ItemsCount::new(ROWS)).bench_local(|| {
        let examples = Reader::open(&path, &ReadOptions::default()).unwrap().map(Result::unwrap);
        assert_eq!(examples.filter(|it| it.labels().next().is_some()).count(), ROWS);
    });
}
