//! Sentiment by brand: aliases, scores, summaries and Excel.

use calamine::{Data, Reader};
use itertools::Itertools;
use serde_json::json;

use super::{Folder, number};

const PREDICT: &str = "predict m tweets.csv --targets brands.txt --backend cpu";

/// Its model calls a name positive before `fine` and negative before `dull`.
fn folder(dates: [&str; 4]) -> Folder {
    let folder = Folder::new();
    let names = ["apple", "iphone", "@applesupport", "nokia"];
    let rows = names.map(|it| format!("{it} fine,{it},positive\n{it} dull,{it},negative\n"));
    folder.write("train.csv", format!("text,span,label\n{}", rows.concat()));
    folder.ok("train paper --train train.csv --activation tanh --learned-dim 8 --epochs 150 \
               --learning-rate 0.2 --dropout 0 --set holdout=0 --backend cpu --out m");
    let texts = ["iPhone fine,007", "@AppleSupport dull,12", "nothing here,3", "Apple fine,=1+1"];
    let rows = texts.iter().zip(dates).map(|(row, date)| format!("{row},{date}\n")).join("");
    folder.write("tweets.csv", format!("Tweet,user,Date\n{rows}"));
    folder.write("brands.txt", "Apple, iPhone, @AppleSupport\r\n<Zune>\r\n");
    folder
}

const ISO: [&str; 4] = ["2024-01-05", "2024-01-31T23:00:00Z", "2024-02-01", "2024-03-09 10:00"];

fn text(folder: &Folder, name: &str) -> String {
    String::from_utf8(folder.read(name)).unwrap()
}

#[test]
fn aliases_give_one_target_and_the_run_ends_with_its_counts() {
    let folder = folder(ISO);
    let outcome = folder.ok(&format!("{PREDICT} --json --target Nokia,Lumia"));
    let records = outcome.json();
    let span = &records[1]["spans"][0];
    assert_eq!(
        json!([span["text"], span["target"], records[1]["user"]]),
        json!(["@AppleSupport", "Apple", "12"])
    );
    let [positive, negative] =
        ["positive", "negative"].map(|it| number(&span["probabilities"][it]));
    assert!((number(&span["score"]) - (positive - negative)).abs() < 1e-6 && negative > 0.5);
    for note in [
        "3 of 4 texts name a target",
        "Apple  3 mentions: 1 negative, 2 positive; net +0.33",
        "never matched: <Zune>, Nokia",
    ] {
        assert!(outcome.stderr.contains(note), "{}", outcome.stderr);
    }
    let table = folder.ok(&format!("{PREDICT} --only-targets")).stdout;
    assert_eq!(table.lines().map(|row| row.split('\t').next().unwrap()).join(" "), "record 1 2 4");
    folder.fails(&format!("{PREDICT} --target Pear,iphone"), 2, "both `Apple` and `Pear`");

    folder.write("tweets.csv", "text,term\niPhone fine,fine\n");
    assert_eq!(folder.ok(&format!("{PREDICT} --json")).json()[0]["spans"][0]["text"], "iPhone");
}

#[test]
fn a_summary_has_each_target_in_all_and_by_period() {
    let folder = folder(ISO);
    folder.ok(&format!("{PREDICT} --summary s.csv --by month:date"));
    assert_eq!(
        text(&folder, "s.csv").lines().collect_vec(),
        [
            "\u{feff}target,month,mentions,share_negative,share_positive,net_score,net_low,net_high",
            "Apple,(all),3,0.333333,0.666667,0.333333,-0.658829,1.000000",
            "Apple,2024-01,2,0.500000,0.500000,0.000000,-0.980000,0.980000",
            "Apple,2024-03,1,0.000000,1.000000,1.000000,-0.733556,1.000000",
            "<Zune>,(all),0,,,,,",
        ]
    );
    folder.ok(&format!("{PREDICT} --summary s.html --by month:date"));
    let page = text(&folder, "s.html");
    assert!(page.contains("<polyline") && page.contains("&lt;Zune&gt;") && !page.contains("<Zune"));
    folder.ok(&format!("{PREDICT} --summary s.csv --by user"));
    assert!(text(&folder, "s.csv").contains("\nApple,'=1+1,1,"));
    folder.fails(&format!("{PREDICT} --summary s.csv --by day:when"), 2, "`user`, `Date`");
    folder.fails(
        &format!("{PREDICT} --summary s.csv --by day:user"),
        1,
        "\"007\", which is not a date",
    );
}

#[test]
fn a_date_that_could_be_read_two_ways_is_an_error() {
    let folder = folder(["01/02/2024", "03/02/2024", "04/02/2024", "05/02/2024"]);
    let command = format!("{PREDICT} --out r.csv --summary s.csv --by month:date");
    folder.fails(&command, 1, "tweets.csv:2: the date \"01/02/2024\" is ambiguous");
    assert!(text(&folder, "r.csv").contains("iPhone") && !folder.names().contains(&"s.csv".into()));
    folder.ok(&format!("{command} --dates day-first"));
    assert!(text(&folder, "s.csv").contains("Apple,2024-02,3,"));

    let tweets = text(&folder, "tweets.csv");
    folder.write("tweets.csv", tweets.replace("04/02", "04/22"));
    folder.ok(&command);
    assert!(text(&folder, "s.csv").contains("Apple,2024-05,1,"));
    folder.write("tweets.csv", tweets.replace("04/02", "04/22").replace("05/02", "25/02"));
    folder.fails(&command, 1, "two orders");
}

#[test]
fn excel_gets_exact_text_and_is_read_back() {
    let folder = folder(ISO);
    folder.ok(&format!("{PREDICT} --out r.xlsx --summary s.xlsx"));
    let sheet = |name: &str| {
        let mut workbook = calamine::open_workbook_auto(folder.0.path().join(name)).unwrap();
        workbook.worksheet_range_at(0).unwrap().unwrap()
    };
    let results = sheet("r.xlsx");
    assert_eq!(
        results.headers().unwrap().join(" "),
        "record text span start end label p_negative p_positive target score error user Date"
    );
    assert_eq!(results[(2, 1)], Data::String("@AppleSupport dull".into()));
    let users = [1, 2, 4].map(|row| results[(row, 11)].clone());
    assert_eq!(users, [Data::String("007".into()), Data::Float(12.0), Data::String("=1+1".into())]);
    assert_eq!(sheet("s.xlsx")[(1, 1)], Data::Float(3.0));
    assert_eq!(folder.ok("eval m r.xlsx --json --backend cpu").json()[0]["accuracy"], 100.0);

    let odd = "'=a\r\n_x000D_ \u{1b} <&> ";
    folder.write("odd.jsonl", json!({ "text": odd }).to_string());
    folder.ok("predict m odd.jsonl --out r.xlsx --backend cpu");
    assert_eq!(gbrnn::read(folder.0.path().join("r.xlsx")).unwrap()[0].text, odd);
    let before = folder.read("r.xlsx");
    folder.write("long.txt", "a".repeat(40_000));
    folder.fails("predict m long.txt --out r.xlsx --backend cpu", 1, "32,767 characters");
    assert!(folder.read("r.xlsx") == before);
}

#[test]
fn a_workbook_is_read_under_its_title_with_its_dates() {
    use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
    let folder = folder(ISO);
    let mut workbook = Workbook::new();
    workbook.add_worksheet().set_name("About").unwrap().write(0, 0, "Made in May").unwrap();
    let sheet = workbook.add_worksheet().set_name("Data").unwrap();
    sheet.write(0, 1, "Mentions, 2024").unwrap().write_row(2, 1, ["Date", "Review Text"]).unwrap();
    for (row, text) in [(3, "apple fine"), (5, "nokia dull")] {
        let date = ExcelDateTime::from_ymd(2024, 2, 1).unwrap();
        sheet
            .write_with_format(row, 1, &date, &Format::new().set_num_format("dd/mm/yyyy"))
            .unwrap();
        sheet.write(row, 2, text).unwrap();
    }
    folder.write("in.xlsx", workbook.save_to_buffer().unwrap());
    let outcome = folder.ok("predict m in.xlsx --json --backend cpu");
    let records = outcome.json().iter().map(|it| json!([it["text"], it["Date"]])).collect_vec();
    assert_eq!(
        json!(records),
        json!([["apple fine", "2024-02-01"], ["", null], ["nokia dull", "2024-02-01"]])
    );
    assert!(
        outcome.stderr.contains("read the sheet `Data`, and not `About`"),
        "{}",
        outcome.stderr
    );
    folder.fails("predict m in.xlsx --sheet Other", 1, "there are `About`, `Data`");
    folder.write("cut.xlsx", &folder.read("in.xlsx")[..900]);
    folder.fails("predict m cut.xlsx", 1, "cannot be read as a spreadsheet");
}

#[test]
fn json_keeps_the_other_fields_with_their_types() {
    let record = r#"{"text":"fine","label":"x","n":123456789012345678901234,"user":{"tags":[1]}}"#;
    let line = Folder::with_model().feed("predict model --json --backend cpu", record).stdout;
    let kept = r#""input_label":"x","n":123456789012345678901234,"user":{"tags":[1]}}"#;
    assert!(line.trim_end().ends_with(kept), "{line}");
}

#[test]
fn explain_puts_targets_then_confident_mistakes_first_and_marks_untrained_nodes() {
    let folder = folder(ISO);
    let drawn = folder.ok("explain m tweets.csv --target Apple --backend cpu").stdout;
    let lines = drawn.lines().collect_vec();
    assert!(
        lines[0] == "Apple fine" && lines[2].starts_with("├ positive ") && lines[3].contains("? "),
        "{drawn}"
    );

    let texts = ["apple fine", "nokia other", "iphone dull"];
    let spans = texts.map(|text| {
        let line = text.replacen(' ', "]] ", 1);
        folder.feed("predict m --json --backend cpu", &format!("[[{line}")).json()[0]["spans"][0]
            .clone()
    });
    let wrong = |span: &serde_json::Value| {
        if span["label"] == "positive" { "negative" } else { "positive" }
    };
    let rows =
        texts.iter().zip(&spans).map(|(text, it)| format!("{text},{},{}\n", it["text"], wrong(it)));
    folder.write("wrong.csv", format!("text,span,label\n{}", rows.rev().join("")));
    let drawn = folder.ok("explain m wrong.csv --backend cpu").stdout;
    let by_confidence = texts
        .iter()
        .zip(&spans)
        .sorted_by(|a, b| number(&b.1["score"]).abs().total_cmp(&number(&a.1["score"]).abs()));
    assert!(
        by_confidence.map(|(text, _)| drawn.find(&format!("{text}\n")).unwrap()).is_sorted(),
        "{drawn}"
    );

    folder.ok("explain m wrong.csv --out page.html --backend cpu");
    assert!(text(&folder, "page.html").contains("never trained on"));
    folder.write("dense.trees", "(a (a (a x) (b y)) (b z))\n");
    folder.ok("train paper --train dense.trees --epochs 0 --backend cpu --out dense");
    assert!(!folder.ok("explain dense tweets.csv --backend cpu").stdout.contains('?'));
}

#[test]
fn every_rows_date_counts_and_the_year_may_come_first() {
    let folder = folder(["01/02/2024", "03/02/2024", "25/02/2024", "05/02/2024"]);
    let command = format!("{PREDICT} --only-targets --summary s.csv --by month:date");
    folder.ok(&command);
    assert!(text(&folder, "s.csv").contains("Apple,2024-02,3,"));

    folder.write("tweets.csv", "id,text,date\n7,Apple fine,24/01/05\n8,Apple dull,24/02/06\n");
    folder.fails(&command, 1, "with the day or the year first");
    folder.ok(&format!("{command} --dates year-first"));
    assert!(text(&folder, "s.csv").contains("Apple,2024-02,1,"));
    folder.ok(&format!("{PREDICT} --summary s.csv --by id"));
    assert!(text(&folder, "s.csv").contains("Apple,8,1,"));
}

#[test]
fn results_keep_a_time_of_day_and_the_inputs_spans_and_are_no_page() {
    use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
    let folder = Folder::with_model();
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, ["text", "time"]).unwrap().write(1, 0, "a fine film").unwrap();
    let time = ExcelDateTime::from_hms(10, 3, 0).unwrap();
    sheet.write_with_format(1, 1, &time, &Format::new().set_num_format("hh:mm")).unwrap();
    folder.write("in.xlsx", workbook.save_to_buffer().unwrap());
    assert_eq!(
        folder.ok("predict model in.xlsx --json --backend cpu").json()[0]["time"],
        "10:03:00"
    );

    let record = json!({"text": "fine", "spans": [{"start": 0, "end": 4, "by": "ann"}]});
    let results = folder.feed("predict model --json --backend cpu", &record.to_string()).json();
    assert_eq!(results[0]["input_spans"], record["spans"]);
    folder.fails("predict model in.xlsx --out r.html", 2, "--summary writes a page");
}
