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

#[test]
fn in_our_own_table_only_our_columns_count() {
    let header = "record,text,span,start,end,label,p_a,p_b,error";
    let list = r#""[{""term"":""tea"",""polarity"":""negative""}]""#;
    for (names, cells) in [("aspects", list), ("spans", list), ("accept,answer", "x,reject")] {
        let rows = format!("1,good tea,tea,5,8,a,1,0,,{cells}\n2,bad tea,,,,b,0,1,,{cells}\n");
        let found = read("a.csv", &format!("{header},{names}\n{rows}"), &[]);
        assert!(found.starts_with("tea:a, <b> #"), "{names}: {found}");
    }
    check(&[("a.csv", "record,text,aspect,label,p_value\n1,good tea,tea,a,0\n", "tea:a #")]);
}

#[test]
fn guessed_spans_give_way_to_targets() {
    let spans = |name, text: &str| {
        let options = ReadOptions { no_guessed_spans: true, ..Default::default() };
        let examples = Reader::from_text(name, text, &options).unwrap();
        examples.map(|example| example.unwrap().spans.len()).sum::<usize>()
    };
    let tweet = r#"{"text":"tea #wow","entities":{"hashtags":[{"start":4,"end":8,"tag":"wow"}]}}"#;
    assert_eq!(spans("a.jsonl", tweet), 0);
    assert_eq!(spans("a.csv", "text,entities\ngood tea,\"[\"\"tea\"\"]\"\n"), 0);
    assert_eq!(spans("a.csv", "text,start,end\ngood tea,5,8\n"), 1);
    for times in ["0.0,2.5", "00:01,00:04", "1,3", "60,64"] {
        let transcript = format!("start,end,text\n{}", format!("{times},good tea\n").repeat(3));
        assert_eq!(spans("a.csv", &transcript), 0, "{times}");
        check(&[("a.csv", &transcript, r#"("start", ""), ("end", "")"#)]);
    }
}

#[test]
fn marks_in_a_field_are_spans_if_each_text_has_one() {
    let table = "text,label\n[[tea]] beats gin,a\ntea beats [[gin]],b\n";
    check(&[
        ("a.csv", table, "tea:a, gin:b #"),
        ("a.jsonl", r#"{"text": "good [[tea]]", "label": "a"}"#, "tea:a #"),
        (
            "a.csv",
            "text,label\nsee [[Tea]],a\nbad gin,b\n",
            "<a>, <b> # read 2 labelled whole texts; some",
        ),
    ]);
    let options = ReadOptions { no_marks: true, ..Default::default() };
    let first = Reader::from_text("a.csv", table, &options).unwrap().next().unwrap().unwrap();
    assert_eq!((&*first.text, first.spans.len()), ("[[tea]] beats gin", 0));
}

#[test]
fn a_span_may_have_an_offset_and_a_length() {
    check(&[
        (
            "a.csv",
            "text,offset,length,label\ntea beats gin,0,3,a\ntea beats gin,10,3,b\n",
            "tea:a, gin:b #",
        ),
        ("a.csv", "text,start,Len,label\ngood tea,5,3,a\n", "tea:a #"),
        ("a.csv", "text,offset,length,label\ngood tea,0,8,a\nbad gin,1,7,b\n", "<a>, <b> #"),
        (
            "a.jsonl",
            r#"{"text": "good tea", "entities": [{"offset": 5, "length": 3, "sentiment": "pos"}]}"#,
            "tea:pos #",
        ),
    ]);
}

#[test]
fn doubt_about_what_a_label_belongs_to_is_voiced() {
    check(&[
        (
            "a.csv",
            "text,brand,label\ntea beats gin,Acme,a\ntea beats gin,Bolt,b\n",
            "their label and in `brand`",
        ),
        (
            "a.csv",
            "text,opinion,feature,label\ngood tea bad gin,good,tea,a\ngood tea bad gin,bad,gin,b\n",
            "`opinion` or `feature`",
        ),
        (
            "a.jsonl",
            r#"{"text": "good tea", "aspects": [{"term": "tea", "stars": 5}]}"#,
            "1 listed span(s) have no label",
        ),
        (
            "a.jsonl",
            r#"{"text": "good tea", "aspects": [{"term": "tea", "category": "drink", "rating": "positive"}]}"#,
            "tea:positive #",
        ),
    ]);
}

#[test]
fn rejected_answers_and_a_last_row_of_totals_are_no_examples() {
    check(&[
        (
            "a.jsonl",
            r#"{"text": "good tea", "Answer": "Reject", "label": "a"}"#,
            " # skipped 1 answers",
        ),
        ("a.csv", "text,label\ngood tea,a\nbad gin,b\nTotal,2\n,\n", "<a>, <b> #"),
        ("a.csv", "text,label\ngood tea,1\ntotal,0\n,\nbad gin,2\n", "<1>, <0>, <2> #"),
    ]);
}
