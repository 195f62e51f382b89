//! Choosing fields by their names and values, and reading spans in their many spellings.

use gbrnn::{Example, ReadOptions, Reader};
use itertools::Itertools;

/// The labels and spans of all records, then the notes; or the first error.
fn read(name: &str, text: &str, columns: &[(&str, &str)]) -> String {
    let columns = columns.iter().map(|&(role, field)| (role.into(), field.into())).collect();
    let describe = |example: Example| {
        let spans = example.spans.iter().map(|span| {
            format!(
                "{}:{}",
                &example.text[span.range.clone()],
                span.label.as_deref().unwrap_or("_")
            )
        });
        spans.chain(example.label.iter().map(|label| format!("<{label}>"))).join(" ")
    };
    let read = || {
        let mut reader =
            Reader::from_text(name, text, &ReadOptions { columns, ..Default::default() })?;
        let records: Vec<_> = reader.by_ref().map_ok(describe).try_collect()?;
        Ok(format!("{} # {}", records.join(", "), reader.notes().iter().join("; ")))
    };
    read().unwrap_or_else(|error: gbrnn::Error| format!("error {error} {:?}", error.remedy()))
}

#[track_caller]
fn check(cases: &[(&str, &str, &str)]) {
    let found = cases.iter().map(|(name, text, expected)| (read(name, text, &[]), text, expected));
    let wrong = found.filter(|(found, _, expected)| !found.contains(*expected)).collect_vec();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn values_decide_where_names_do_not() {
    check(&[
        ("a.csv", "TARGET;Review_Text\n1;good tea\n0;bad tea\n", "<1>, <0> #"),
        ("a.csv", "target,text,Sentiment\ntea,good tea,pos\n", "tea:pos #"),
        ("a.csv", "from,to,body,class\nann,bob,good tea,x\n", "<x> #"),
        (
            "a.csv",
            "text,polarity,sentiment\ngood tea,1,Positive\nbad tea,0,Negative\n",
            "<positive>, <negative> #",
        ),
        ("a.csv", "text,class,sentiment\ngood tea,a,b\n", "`class` or `sentiment`"),
        ("a.csv", "review,content,label\ngood tea,more words,x\n", "`review` or `content`"),
        ("a.csv", "tweet,content,label\n17,more words,x\n", "<x> #"),
        (
            "a.csv",
            "Utterly,stars\nwhat good tea,5\nwhat bad tea,1\n",
            r#"("text", "Utterly"), ("label", "stars")"#,
        ),
        ("a.csv", "text,label\n\"good tea\",\"[\"\"x\"\"]\"\n", "<x> #"),
    ]);
}

#[test]
fn rows_about_a_phrase_never_pass_silently_as_whole_texts() {
    check(&[
        ("a.csv", "text,thing,label\ntea beats gin,tea,a\ntea beats gin,gin,b\n", "tea:a, gin:b #"),
        (
            "a.csv",
            "text,thing,label\ngood tea,tea,a\nbad gin,gin,b\n",
            "`thing` is a phrase of its text",
        ),
        (
            "a.csv",
            "text,aspect,label\ntea but slow,food,a\ntea but slow,service,b\n",
            "seems to hold categories",
        ),
    ]);
    let table = "text,thing,label\ntea beats gin,tea,a\ntea beats gin,gin,b\n";
    assert!(read("a.csv", table, &[("span", "")]).starts_with("<a>, <b> #"));
}

#[test]
fn a_field_that_comes_late_in_a_file_is_still_found() {
    let last = r#"{"text": "good tea", "entities": [[5, 8, "x"]], "Sentiment": "y"}"#;
    let found = read("a.jsonl", &("{\"text\": \"some words\"}\n".repeat(5000) + last), &[]);
    assert!(found.contains(", tea:x <y> #") && found.contains("also took `entities` as spans"));
    let found = read("a.jsonl", &"{\"text\": \"some words\"}\n".repeat(5000), &[("span", "typo")]);
    assert!(found.contains("no `typo` field"));
}

#[test]
fn column_numbers_work_with_or_without_a_header() {
    for table in [
        "1,good tea\n0,bad tea\n",
        "Stars,Words\n1,good tea\n0,bad tea\n",
        "1\tgood, tea\n0\tbad, tea\n",
    ] {
        assert!(
            read("a.csv", table, &[("text", "2"), ("label", "1")]).starts_with("<1>, <0> #"),
            "{table}"
        );
    }
}

#[test]
fn spans_are_found_in_lists_of_many_shapes() {
    let records = [
        r#"{"content": "good tea", "annotations": [{"end": 8, "tag": "Pos", "value": "tea", "start": 5, "label": "Pos"}]}"#,
        r#"{"text": "good tea", "labels": [{"aspect": "tea", "opinion": "good", "polarity": "pos", "category": "drink"}, {"aspect": "NULL", "polarity": "neg"}]}"#,
        r#"{"text": "good tea", "quads": [["tea", "drink", "pos", "good"]]}"#,
        r#"["good tea", {"entities": [[5, 8, "pos"]]}]"#,
        r#"{"text": "good tea", "spans": {"sc": [{"start": 5, "end": 8, "label": "pos"}]}}"#,
        r#"{"text": "good tea", "aspects": {"term": ["tea"], "polarity": ["pos"], "from": [5], "to": [8]}}"#,
        r#"{"Title": "good tea", "Decisions": "{\"tea\": \"pos\"}"}"#,
        r#"{"text": "good tea", "ner": [{"charStart": 5, "charEnd": 8, "label": "FOOD", "sentiment": "pos"}]}"#,
        r#"{"text": "good tea", "tokens": [{"text": "good", "start": 0, "end": 4}], "answer": "accept", "spans": [{"start": 5, "end": 8, "label": "pos"}, {"start": 0, "end": 4, "label": "x", "answer": "reject"}]}"#,
        r#"{"text": "good tea", "label": [{"start": 5, "end": 8, "labels": ["Aspect"]}], "sentiment": "pos"}"#,
    ];
    check(&records.map(|record| ("a.jsonl", record, "tea:pos #")));
    check(&[
        (
            "a.jsonl",
            r#"{"text": "a b", "label": [[0, 1, "T"], [2, 3, "T"]], "sentiment": ["x", "y"]}"#,
            "a:x b:y #",
        ),
        ("a.jsonl", r#"{"text": "a b", "cats": {"x": 1, "y": true}}"#, "takes one label"),
        (
            "a.jsonl",
            r#"{"text": "a b", "ents": [[0, 1, "x"]], "targets": [[2, 3, "y"]]}"#,
            "`ents` or `targets`",
        ),
        ("a.jsonl", r#"{"tokens": ["a", "b"], "ner_tags": [0, 1]}"#, "tagged tokens"),
        ("a.tsv", "good tea\t1,2 FOOD#QUALITY 2 0,1\n", "ACOS"),
        ("a.txt", "Sales rose .@positive\nIt is in Espoo .@neutral\n", "`@` before their label"),
        (
            "a.txt",
            "i am so low;sad\nwhat a good day;joy\ni miss her so;sad\nwe won the cup;joy\n",
            r#"("text", "1"), ("label", "2")"#,
        ),
        (
            "a.csv",
            "1,Acme,Positive,what a good day\n2,Bolt,Negative,it is late again\n3,Bolt,Negative,so it goes\n",
            r#"("label", "3")"#,
        ),
        ("a.json", r#"{"text": {"0": "good tea"}, "label": {"0": 1}}"#, "whole columns"),
    ]);
}

#[test]
fn offsets_in_another_unit_are_read_rightly_or_refused() {
    let table = |span: &str, rows: [&str; 3]| {
        let texts = ["good soup here", "the kettle leaks", "slow lifts again"];
        let words = ["soup", "kettle", "lifts"].map(|word| if span.is_empty() { "" } else { word });
        let rows = itertools::izip!(texts, rows, words)
            .map(|(text, row, word)| format!("{text},{row},{word}\n"));
        read("a.csv", &format!("text,start,end,{span}\n{}", rows.format("")), &[])
    };
    for (found, unit) in [
        (table("", ["5,8", "4,9", "5,9"]), "with the end included"),
        (table("", ["6,9", "5,10", "6,10"]), "from 1"),
        (table("span", ["1,2", "1,2", "1,2"]), "words"),
    ] {
        assert!(
            found.starts_with("soup:_, kettle:_, lifts:_ #") && found.contains(unit),
            "{found}"
        );
    }
    assert!(table("", ["1,2", "1,2", "1,2"]).contains("3 of the first 3 spans cut a word"));
    check(&[
        ("a.csv", "text,start,end\ncafé très bon ici,12,15\n", "bon:_ # the offsets count bytes"),
        (
            "a.csv",
            "text,start,end\n这个菜很好吃,2,3\n服务太慢了,0,2\n价格还行,0,2\n",
            "菜:_, 服务:_, 价格:_ #",
        ),
        ("a.csv", "text,start,end\ngood tea,5E+00,8.0\n", "tea:_ #"),
        ("a.csv", "text,span,ordinal\nsteak with tea or tea,tea,1\n", "ambiguous"),
    ]);
}
