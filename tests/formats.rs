//! Reading every format, as clean files and as people save them.

use std::io::Write;

use gbrnn::{Example, Format, ReadOptions, Reader};
use itertools::Itertools;

/// `text <label> | span start:label | ...`
fn describe(example: &Example) -> String {
    let spans = example.spans.iter().map(|span| {
        format!(
            " | {} {}:{}",
            &example.text[span.range.clone()],
            span.range.start,
            span.label.as_deref().unwrap_or("_")
        )
    });
    let label = example.label.as_ref().map(|label| format!(" <{label}>")).unwrap_or_default();
    format!("{}{label}{}", example.text, spans.format(""))
}

fn read_with(name: &str, bytes: &[u8], options: &ReadOptions) -> (Option<Format>, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    let error =
        |error: gbrnn::Error| format!("error {}", error.to_string().split_once(name).unwrap().1);
    match Reader::open(folder.path().join(name), options) {
        Ok(reader) => (
            Some(reader.file_format()),
            reader.map(|record| record.map_or_else(error, |example| describe(&example))).collect(),
        ),
        Err(failure) => (None, vec![error(failure)]),
    }
}

fn read(name: &str, text: &str) -> Vec<String> {
    read_with(name, text.as_bytes(), &ReadOptions::default()).1
}

const SAMPLES: [(&str, Format, &str, &[&str]); 10] = [
    (
        "a.txt",
        Format::Trees,
        "(3 (2 good) (_ :-RRB-))\n(1\n  (_ a\u{a0}b)\n  (0 c))\n",
        &["good :) <3> | good 0:2", "a\u{a0}b c <1> | c 5:0"],
    ),
    (
        "a.mrg",
        Format::Trees,
        "( (S (NP-SBJ (-NONE- *)) (VP (VB go) (ADVP (RB home))) (. .)))\n",
        &["go home ."],
    ),
    (
        "a.jsonl",
        Format::Jsonl,
        "{\"text\": \"é beats b\", \"label\": 1.0, \"spans\": [{\"start\": 2, \
             \"end\": 7}, {\"text\": \"b\", \"label\": \"Bad \"}]}\n",
        &["é beats b <1> | beats 3:_ | b 9:bad"],
    ),
    (
        "a.csv",
        Format::Csv,
        "id,text,span,ordinal,label\n1,\"tea, \"\"tea\"\"\",tea,1,good\n2,plain,,,bad\n",
        &["tea, \"tea\" | tea 6:good", "plain <bad>"],
    ),
    (
        "a.tsv",
        Format::Tsv,
        "text\tstart\tend\tlabel\n\"so\" good\t5.0\t9.0\tx\n\"open\t\t\ty\nlast\t\t\tz\n",
        &["\"so\" good | good 5:x", "\"open <y>", "last <z>"],
    ),
    (
        "a.json",
        Format::Labelstudio,
        "[\n{\"id\": 4, \"data\": {\"text\": \"😀 tea\"},\n\"annotations\": \
             [{\"result\": [{\"value\": {\"start\": 2, \"end\": 5, \"labels\": \
             [\"Good\"]}}]}]}\n]\n",
        &["😀 tea | tea 5:good"],
    ),
    (
        "a.tsv",
        Format::Semeval,
        "1\t2\t2\t3\tpositive\tOh\\u002c  so good &amp; \
             \\\"\"warm\t\n1\t2\t0\t0\tobjective\ta\n3\t4\t0\t0\tnegative\tNot \
             Available\n5\tneutral\ta\tb\n",
        &["Oh,  so good & \"warm | so good 5:positive", "a\tb <neutral>"],
    ),
    (
        "a.xml",
        Format::Absa,
        "<?xml version=\"1.0\"?>\n<sentences>\n<sentence><text>Fish &amp; \
             rice</text>\n<aspectTerms><aspectTerm from=\"7\" to=\"11\" \
             polarity=\"positive\"/>\n<aspectTerm from=\"0\" to=\"4\" \
             polarity=\"conflict\"/></aspectTerms></sentence>\n</sentences>\n",
        &["Fish & rice | rice 7:positive"],
    ),
    (
        "a.raw",
        Format::Target,
        "i like $T$ , $T$ !\ngreen tea\n-1\n",
        &["i like green tea , green tea ! | green tea 7:negative"],
    ),
    (
        "a.txt",
        Format::Text,
        "(I love this) [[tea]]\n__label__Good fine\n",
        &["(I love this) tea | tea 14:_", "fine <good>"],
    ),
];

#[test]
fn every_format_is_recognized_and_read_however_it_was_saved() {
    for (name, format, text, expected) in SAMPLES {
        let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        zipped.write_all(text.as_bytes()).unwrap();
        let mut variants = vec![
            (name.to_owned(), text.into()),
            (name.to_uppercase(), format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes()),
            (name.into(), text.replace('\n', "\r").into_bytes()),
            (name.into(), text.trim_end_matches('\n').into()),
            (
                name.into(),
                format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            ),
            (format!("{name}.gz"), zipped.finish().unwrap()),
            ("no-extension".into(), text.into()),
        ];
        if format != Format::Text {
            variants.push((name.into(), text.replace('\n', "\n\n").into_bytes()));
        }
        for (name, bytes) in variants {
            let (found, records) = read_with(&name, &bytes, &ReadOptions::default());
            assert_eq!(
                (found, records.iter().map(String::as_str).collect_vec()),
                (Some(format), expected.to_vec()),
                "{name}"
            );
        }
    }
}

#[test]
fn tables_survive_spreadsheets() {
    for text in [
        "text,span,label\n\"it’s good,\nreally\",it's,positive\n",
        "sep=;\n Text ;Notes;SPAN;Label\n\"it’s good,\nreally\";x;IT’S;Positive \n;;;\n",
        "Reviews, May\n,,\nlabel\ttext\tspan\t\npositive\t\"it’s good,\nreally\"\t it’s \t\n",
        "Text\n\ntext,span,label\n\"it’s good,\nreally\",it's,positive\ntext,span,label\n",
    ] {
        assert_eq!(read("a.csv", text), ["it’s good,\nreally | it’s 0:positive"], "{text:?}");
    }
    let options =
        ReadOptions { columns: [("text".into(), "review".into())].into(), ..Default::default() };
    assert_eq!(read_with("a.csv", b"Review,text\nmine,other\n", &options).1, ["mine"]);
}

#[test]
fn a_bad_record_is_named_by_line_and_cause_and_reading_goes_on() {
    for (name, text, line, cause) in [
        ("a.trees", "(1 a)\n(1 (2 a) (2 b)\n(1 (2 o) (2 k))\n", 2, "not closed"),
        ("a.trees", "(1 (2 a) (2 b)))\n(1 ok)\n", 1, "never opened"),
        ("a.trees", "(1 (2 a) b)\n(1 ok)\n", 1, "\"b\" needs brackets"),
        ("a.trees", "(1 (2) (2 b))\n(1 ok)\n", 1, "neither a word"),
        ("a.trees", "just text\n(1 ok)\n", 1, "outside"),
        ("a.txt", "(1 (2 a) (2 b)\n(1 (2 o) (2 k))\n", 1, "not closed"),
        ("a.csv", "text,label\none, two,x\nok,x\n", 2, "3 field(s)"),
        ("a.csv", "text,label\n\"open,x\nok,x\n", 2, "quote"),
        ("a.csv", "text,span\na b a,a\nok,ok\n", 2, "occurs 2 times"),
        ("a.csv", "text,span\n\"a\nb\",a\na,c\nok,ok\n", 4, "not found"),
        ("a.csv", "text,start,end\nabc,1,9\nok,0,1\n", 2, "out of range"),
        ("a.csv", "text,span,start,end\nab cd,cd,0,2\nok,,,\n", 2, "but the span says"),
        ("a.jsonl", "{\"text\": 1\n{\"text\": \"ok\"}\n", 1, "invalid JSON"),
        ("a.jsonl", "{\"body\": \"a\"}\n{\"text\": \"ok\"}\n", 1, "--column"),
        ("a.tsv", "1\t2\t0\t5\tpositive\ta b\n1\t2\t0\t0\tpositive\tok\n", 1, "out of range"),
        ("a.raw", "a $T$\nb\n7\nok $T$\nb\n1\n", 3, "not -1, 0 or 1"),
    ] {
        let records = read(name, text);
        let errors = records.iter().filter(|record| record.starts_with("error")).collect_vec();
        assert!(
            errors.len() == 1
                && errors[0].starts_with(&format!("error :{line}: "))
                && errors[0].contains(cause),
            "{text:?}: {records:?}"
        );
        assert!(records.last().unwrap().starts_with('o'), "{text:?}: {records:?}");
    }
}

#[test]
fn a_broken_file_is_never_plain_text() {
    for (name, text, cause) in [
        ("a.csv", "review,stars\ngood,5\n", "--column text=NAME"),
        ("a.tsv", "hello there\n", "--column text=NAME"),
        (
            "a.tsv",
            "Review\tMood\tStars\nfine\tpositive\t5\nbad\tnegative\t1\n",
            "--column text=NAME",
        ),
        ("a.csv", "Message,Type\ngood,photo\nbad,text\n", "--column text=NAME"),
        ("a.csv", "id,text,label\n1,fine\n", "2 field(s)"),
        ("a.csv", "text,span,ordinal\nGood and good,good,1\n", "only 1 time"),
        (
            "a.xml",
            "<sentence><text>a b</text><aspectTerm term='b' from='0' to='1'/></sentence>",
            "the span says",
        ),
        ("a.csv", "text,Text\na,b\n", "more than one"),
        ("a.json", "[{\"text\": \"a\"},", "invalid JSON"),
        ("a.xml", "<sentences><sentence><text>a</text>", "ends inside"),
        (
            "a.xml",
            "<!DOCTYPE s [<!ENTITY a \"aa\">]><s><sentence><text>&a;</text></sentence></s>",
            "invalid XML",
        ),
    ] {
        assert!(
            read(name, text).last().unwrap().contains(cause),
            "{text:?}: {:?}",
            read(name, text)
        );
    }
}

#[test]
fn look_alikes_are_not_misread() {
    for (name, text, expected) in [
        (
            "a.tsv",
            "text\tlabel\n\"big\tx\nbad\ty\n5\"\tz\n",
            &["\"big <x>", "bad <y>", "5\" <z>"][..],
        ),
        ("a.txt", "text;stars\nfine;5\n", &["fine"]),
        ("a.txt", "( (S\n (NP (PRP I))\n (VP (VBP am))))\n(X (Y a) (Z b))\n", &["I am", "a b"]),
        (
            "a.trees",
            "(NEG (NEG (NEG a)) (_ b))\n(POS (POS (POS a)))\n",
            &["a b <neg> | a 0:neg | a 0:neg", "a <pos> | a 0:pos | a 0:pos"],
        ),
        ("a.jsonl", r#"{"text": "a b", "span": "b", "label": "x"}"#, &["a b | b 2:x"]),
        (
            "a.json",
            r#"[{"data": {"text": "😀 a b c"}, "annotations": [{"result":
                [{"value": {"start": 5, "end": 6, "text": "b", "labels": ["x"]}}]}]}]"#,
            &["😀 a b c | b 7:x"],
        ),
    ] {
        assert_eq!(read(name, text), expected);
    }
    let records =
        read_with("a.csv", b"text,label\n\"a\n\xe9\nb, c\",x\nok,y\n", &ReadOptions::default()).1;
    assert!(records[0].starts_with("error :3:") && records[1..] == ["ok <y>"]);
}

#[test]
fn an_apostrophe_is_removed_only_where_we_added_it() {
    for (text, expected) in [
        ("record,text,label,error\n1,'@ann hi,'+,\n", "@ann hi <+>"),
        ("text,span,start,end\n'@ann hi,hi,5,7\n", "@ann hi | hi 5:_"),
        ("text,span\nhi @ann,'@ann\n", "hi @ann | @ann 3:_"),
        ("text,span,start,end\n'@ann hi',hi,6,8\n", "'@ann hi' | hi 6:_"),
        ("text,label\n'@ann hi',x\n", "'@ann hi' <x>"),
    ] {
        assert_eq!(read("a.csv", text), [expected]);
    }
}

#[test]
fn other_encodings_are_refused_with_the_remedy() {
    let bytes = b"tea\ncaf\xe9\n";
    let records = read_with("a.txt", bytes, &ReadOptions::default()).1;
    assert!(records[1].starts_with("error :2:") && records[1].contains("--encoding windows-1252"));
    let options = ReadOptions { encoding: Some("windows-1252".into()), ..Default::default() };
    assert_eq!(read_with("a.txt", bytes, &options).1, ["tea", "café"]);
}

#[test]
fn limits_are_named() {
    let chain = |tokens: usize| {
        format!("{}(1 a){}", "(_ (_ a) ".repeat(tokens - 1), ")".repeat(tokens - 1))
    };
    assert!(!read("a.trees", &chain(10_000))[0].starts_with("error"));
    assert!(read("a.trees", &chain(10_001))[0].contains("limit is 10,000"));
    assert!(read("a.trees", &"(".repeat(300_000))[0].contains("not closed"));
    let records = read("a.txt", &format!("{}\nnext\n", "a".repeat(2 << 20)));
    assert!(records[0].contains("1 MiB") && records[1] == "next");
}

#[test]
fn what_is_skipped_is_counted() {
    let mut reader = Reader::from_text("a.tsv", SAMPLES[6].2, &ReadOptions::default()).unwrap();
    assert_eq!(reader.by_ref().count(), 2);
    assert_eq!(
        reader.skipped().collect_vec(),
        [("`objective` spans", 1), ("tweets that are `Not Available`", 1)]
    );
}
