use std::io::{BufRead, BufReader, Write};

use itertools::Itertools;
use serde_json::json;

use super::{Folder, number};

#[test]
fn every_record_gets_one_answer_in_order() {
    let folder = Folder::with_model();
    let outcome = folder.feed(
        "predict model --json",
        &format!("é [[fine]] film\n\n{}\ndull\n", "a ".repeat(10_001)),
    );
    let lines = outcome.json();
    assert_eq!((outcome.status, lines.len()), (1, 4));
    let span = &lines[0]["spans"][0];
    assert_eq!(
        json!([lines[0]["text"], span["start"], span["end"], span["text"], span["label"]]),
        json!(["é fine film", 2, 6, "fine", "good"])
    );
    assert!(
        (number(&span["probabilities"]["good"]) + number(&span["probabilities"]["bad"]) - 1.0)
            .abs()
            < 1e-6
    );
    assert_eq!(lines[1], json!({"text": "", "label": null, "probabilities": null, "spans": []}));
    assert!(lines[2]["error"].as_str().unwrap().starts_with("stdin:3: this text has 10001 tokens"));
    assert!(lines[3]["label"].is_string());
}

#[test]
fn predict_and_eval_agree_on_every_backend() {
    let folder = Folder::with_model();
    let spans = "[{\"start\":0,\"end\":8,\"label\":\"bad\"},{\"start\":4,\"end\":13,\"label\":\"good\"},{\"start\":4,\"end\":13,\"label\":\"bad\"}]";
    folder.write(
        "crossing.jsonl",
        format!("{{\"id\":7,\"text\":\"not fine film\",\"spans\":{spans}}}\n"),
    );
    for backend in ["cpu", "gpu", "reference"] {
        let record = folder
            .ok(&format!("predict model crossing.jsonl --json --backend {backend}"))
            .json()
            .remove(0);
        let labels = record["spans"].as_array().unwrap().iter().map(|span| &span["label"]);
        let right =
            labels.zip_eq(["bad", "good", "bad"]).filter(|(found, gold)| found == gold).count();
        let scores = folder
            .ok(&format!("eval model crossing.jsonl train.trees --json --backend {backend}"))
            .json();
        assert_eq!(
            json!([record["id"], scores[0]["examples"], scores[0]["accuracy"]]),
            json!([7, 3, 100.0 * right as f64 / 3.0])
        );
        assert_eq!(
            json!([scores[1]["root_accuracy"], scores[1]["confusion"]]),
            json!([100.0, [[4, 0], [0, 5]]])
        );
    }
}

#[test]
fn a_bad_record_keeps_its_id_and_text() {
    let record = Folder::with_model()
        .feed("predict model --json", "Title\nid,text,span\n7,a b,c\n")
        .json()
        .remove(0);
    assert!(record["id"] == "7" && record["text"] == "a b" && record["error"].is_string());
}

#[test]
fn an_unknown_compound_is_the_mean_of_its_parts() {
    let lines =
        Folder::with_model().feed("predict model --json", "DULL-dull\ndull\nother\n").json();
    assert_eq!(lines[0]["probabilities"], lines[1]["probabilities"]);
    assert_ne!(lines[0]["probabilities"], lines[2]["probabilities"]);
}

#[test]
fn an_unknown_class_names_the_remedy() {
    let folder = Folder::with_model();
    folder.write("test.csv", "text,label\nfine,Great\n");
    folder.fails("eval model test.csv", 1, "--label-map great=");
    assert!(
        folder.ok("eval model test.csv --label-map great=good").stdout.contains("accuracy 100.00")
    );
}

#[test]
fn a_model_of_spans_does_not_guess_at_whole_texts() {
    let folder = Folder::new();
    folder.write(
        "spans.csv",
        "text,span,label\ntea beats coffee,tea,good\ntea beats coffee,coffee,bad\n",
    );
    assert!(
        folder
            .ok("train --vectors none --train spans.csv --epochs 1 --out m")
            .stderr
            .contains("1 training sentences")
    );
    let outcome = folder.feed("predict m --json", "I like #Tea\n");
    assert!(outcome.json()[0]["label"].is_null() && outcome.stderr.contains("--targets"));
    folder.write("names.txt", "tea\n");
    assert_eq!(
        folder.feed("predict m --json --targets names.txt", "I like #Tea\n").json()[0]["spans"][0]
            ["text"],
        "#Tea"
    );
}

#[test]
fn a_csv_keeps_the_input_and_runs_no_formula() {
    let folder = Folder::with_model();
    folder.write(
        "in.csv",
        "id;text;label;=Note\n1;\"=cmd(\"\"x\"\")\n fine\";bad;-2.5\n2;@ann dull;;+x\n",
    );
    folder.write("names.txt", "fine\ncmd\n");
    folder.ok("predict model in.csv --targets names.txt --out out.csv");
    let bytes = folder.read("out.csv");
    let mut reader = csv::Reader::from_reader(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap());
    assert_eq!(
        reader.headers().unwrap().iter().join(" "),
        "record id text span start end label p_bad p_good text_label target error input_label '=Note"
    );
    let rows = reader
        .records()
        .map(|row| [1, 2, 3, 12, 13].map(|cell| row.as_ref().unwrap()[cell].to_owned()))
        .collect_vec();
    let text = "'=cmd(\"x\")\n fine";
    assert_eq!(
        rows,
        [
            ["1", text, "cmd", "bad", "-2.5"],
            ["1", text, "fine", "bad", "-2.5"],
            ["2", "'@ann dull", "", "", "'+x"]
        ]
    );
    folder.fails("predict model in.csv --out in.csv", 1, "overwrite an input");
}

#[test]
fn results_can_be_scored_corrected_and_trained_on() {
    let folder = Folder::with_model();
    let tweets =
        ["@ann fine film", "'@ann is quoted", "-so- dull, says @ann", "=dull", "'tis fine"];
    folder.write("tweets.txt", tweets.join("\n") + "\n\n" + &"a ".repeat(10_001));
    folder.write("names.txt", "ann\nfilm\n");
    for name in ["results.csv", "results.tsv"] {
        folder.fails(
            &format!("predict model tweets.txt --targets names.txt --out {name}"),
            1,
            "limit",
        );
        let read = gbrnn::read(folder.0.path().join(name)).unwrap();
        let texts = read.iter().map(|example| &*example.text).dedup().collect_vec();
        assert_eq!(texts, [&tweets[..], &[""]].concat());
        let spans =
            read.iter().flat_map(|it| it.spans.iter().map(|span| &it.text[span.range.clone()]));
        assert_eq!(spans.collect_vec(), ["@ann", "film", "@ann", "@ann"]);
        assert_eq!(folder.ok(&format!("eval model {name} --json")).json()[0]["examples"], 6);
    }
    let table = String::from_utf8(folder.read("results.csv")).unwrap();
    let corrected =
        table.replacen(",0,4,good,", ",0,4,new,", 1).replacen(",0,4,bad,", ",0,4,new,", 1);
    folder.write("results.csv", corrected);
    folder.ok("train paper --train results.csv --set holdout=0 --epochs 1 --out better");
    assert!(folder.ok("info better").stdout.contains("new"));
}

#[test]
fn record_is_the_place_in_the_input() {
    let folder = Folder::with_model();
    let long = "a".repeat(9 << 20);
    for (name, text, status) in [
        ("a.csv", "text,n\nfine,1\n,\n\ntext,n\ndull,2\n".into(), 0),
        ("a.jsonl", "{\"text\":\"fine\"}\n\n \n\n{\"text\":\"dull\"}\n".into(), 0),
        ("a.tsv", "1\tneutral\tfine\n\n2\tneutral\tNot Available\n\n3\tneutral\tdull\n".into(), 0),
        ("long.txt", format!("fine\n\n{long}\n\ndull\n"), 1),
        ("long.csv", format!("text,n\nfine,1\n\n\"{long}\",2\n\ndull,\"3\"\n"), 1),
    ] {
        folder.write(name, text);
        let outcome = folder.feed(&format!("predict model {name} --out results.tsv"), "");
        assert_eq!(outcome.status, status, "{name}: {}", outcome.stderr);
        let table = String::from_utf8(folder.read("results.tsv")).unwrap();
        let mut rows = table.lines().map(|row| row.split('\t').collect_vec());
        let text = rows.next().unwrap().iter().position(|name| *name == "text").unwrap();
        let found = rows.map(|row| format!("{} {}", row[0], row[text])).collect_vec();
        assert_eq!(found, ["1 fine", "2 ", "3 ", "4 ", "5 dull"], "{name}");
        assert_eq!(table.contains("limit of 1 MiB"), status == 1);
    }
}

#[test]
fn a_file_that_breaks_off_keeps_its_results_so_far() {
    let folder = Folder::with_model();
    folder.write("cut.json", r#"[{"text": "fine"}, {"text": "du"#);
    folder.fails("predict model cut.json --out results.jsonl", 1, "the rest cannot be read");
    let results = folder.read("results.jsonl");
    let lines = serde_json::Deserializer::from_slice(&results).into_iter::<serde_json::Value>();
    let [first, last] = lines.map(Result::unwrap).collect_array().unwrap();
    assert!(first["label"] == "good" && last["error"].as_str().unwrap().contains("invalid JSON"));

    folder.write("cut.json", "[{");
    folder.fails("predict model cut.json --out results.jsonl", 1, "invalid JSON");
    assert!(folder.read("results.jsonl") == results);
}

#[test]
fn long_ids_and_columns_keep_their_digits() {
    let folder = Folder::with_model();
    let ids = ["123456789012345678901234", "123456789012345678901235", "\"123456789012345678901\""];
    let records = ids.map(|id| format!(r#"{{"id":{id},"text":"fine","user":{}9}}"#, ids[0]));
    folder.write("a.jsonl", records.join("\n"));
    folder.write("a.json", format!("[{}]", records.join(",")));
    for name in ["a.jsonl", "a.json"] {
        let json = folder.ok(&format!("predict model {name} --json")).stdout;
        let table = folder.ok(&format!("predict model {name}")).stdout;
        for ((line, row), id) in json.lines().zip_eq(table.lines().skip(1)).zip_eq(ids) {
            assert!(line.starts_with(&format!("{{\"id\":{id},")), "{line}");
            assert_eq!(row.split('\t').nth(1), Some(id.trim_matches('"')));
            assert!(row.ends_with(&format!("\t{}9", ids[0])), "{row}");
        }
    }
}

#[test]
fn a_key_that_only_the_last_record_has_gets_its_column() {
    let folder = Folder::with_model();
    let last = r#"{"id": 7, "text": "dull", "note": "late"}"#;
    folder.write("a.jsonl", "{\"text\": \"fine\"}\n".repeat(5000) + last);
    let table = folder.ok("predict model a.jsonl --backend cpu").stdout;
    let row = table.lines().last().unwrap();
    assert!(row.starts_with("5001\t7\tdull") && row.ends_with("\tlate"), "{row}");
}

#[cfg(target_os = "linux")]
#[test]
fn all_nodes_are_written_within_a_gibibyte() {
    let folder = Folder::new();
    folder.ok("train paper --train train.trees --learned-dim 64 --members 8 --epochs 0 --out m");
    folder.write("long.txt", ("wonderful ".repeat(2500) + "\n").repeat(6));
    folder.write("many.txt", ("a dull film ".repeat(10) + "\n").repeat(1800));
    for (arguments, lines) in [("long.txt", 1 + 6 * 4999), ("many.txt --features", 1800)] {
        let script = format!(
            "ulimit -v 1048576; \"$0\" --threads 2 predict m {arguments} --all-nodes \
             --backend cpu | wc -l"
        );
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_gbrnn")]).current_dir(folder.0.path());
        let counted = String::from_utf8(shell.output().unwrap().stdout).unwrap();
        assert_eq!(counted.trim(), lines.to_string(), "{arguments}");
    }
}

#[test]
fn a_pipe_gets_a_line_for_each_row_and_no_control_characters() {
    let outcome = Folder::with_model().feed("predict model", "[[fine]]\t\x1b[2J [[dull]]\n");
    assert_eq!(outcome.stdout.lines().map(|line| line.split('\t').count()).collect_vec(), [10; 3]);
    assert!(!outcome.stdout.contains('\x1b'));
}

#[test]
fn each_line_is_answered_before_the_next_and_a_closed_pipe_is_quiet() {
    let folder = Folder::with_model();
    let mut child = folder.command("predict model --json").spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap()).lines();
    for text in ["a", "dull"] {
        writeln!(stdin, "{text}").unwrap();
        assert!(stdout.next().unwrap().unwrap().contains(text));
    }
    drop(stdout);
    writeln!(stdin, "more").unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("error"));
}

#[test]
fn the_deepest_tree_runs_on_every_backend() {
    let folder = Folder::with_model();
    folder.write(
        "deep.trees",
        format!("{}(good fine){}", "(_ (_ a) ".repeat(9_999), ")".repeat(9_999)),
    );
    let [reference, others @ ..] = ["reference", "cpu", "gpu"].map(|backend| {
        let lines =
            folder.ok(&format!("predict model deep.trees --json --backend {backend}")).json();
        number(&lines[0]["spans"][0]["probabilities"]["good"])
    });
    assert!(
        others.iter().all(|other| (other - reference).abs() < 1e-4),
        "{others:?} against {reference}"
    );
}

#[test]
fn parse_keeps_labels_tokens_and_blank_lines() {
    let folder = Folder::new();
    let parsed = folder.feed("parse", "__label__good isn't :)\n\n").stdout;
    assert_eq!(parsed.replace("(_ ", "").replace(')', ""), "(good is n't :-RRB-\n\n");
    assert_eq!(
        folder.feed("parse --pretokenized", "isn't a\u{a0}b\n").stdout,
        "(_ (_ isn't) (_ a\u{a0}b))\n"
    );
    assert_eq!(folder.ok("parse train.trees").stdout, super::TREES);
}

#[test]
fn slips_in_a_command_are_named() {
    let folder = Folder::with_model();
    let scored = folder.ok("eval model train.trees --label-map goood=");
    assert!(scored.stderr.contains("`goood` is not in it"), "{}", scored.stderr);
    folder.fails("predict model --text a --out no/results.csv", 1, "its folder does not exist");
    let output = folder.command("predict model").arg("a fine film").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("put --text before it"));
}
