use super::Folder;

const HOSTILE: &str = "<script>alert(1)</script> [[\"fine\"]] &amp; \u{1b}[2J\u{ffff}";

/// The names of the elements of a well-formed SVG file.
fn elements(file: &[u8]) -> Vec<String> {
    use quick_xml::events::Event;
    let mut reader = quick_xml::Reader::from_str(str::from_utf8(file).unwrap());
    let mut names = Vec::new();
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => names.push(format!("{:?}", tag.name())),
            Event::Eof => return names,
            _ => {}
        }
    }
}

fn text(folder: &Folder, name: &str) -> String {
    String::from_utf8(folder.read(name)).unwrap()
}

#[test]
fn the_terminal_gets_a_line_for_each_node() {
    let folder = Folder::with_model();
    let drawn = folder.feed("explain model", "(bad (_ (_ a) (good fine)) (_ film))\n").stdout;
    let lines: Vec<_> = drawn.lines().collect();
    assert!(
        lines[1].starts_with("good ") && lines[1].ends_with("%  a fine film  ✗ labelled bad"),
        "{drawn}"
    );
    assert!(
        lines[4].starts_with("│ └ good ")
            && lines[5].starts_with("└ ")
            && lines[5].ends_with("film")
    );
}

#[test]
fn a_page_puts_mistakes_first_and_marks_where_models_differ() {
    let folder = Folder::with_model();
    folder.write(
        "opposite.trees",
        super::TREES.replace("good", "x").replace("bad", "good").replace('x', "bad"),
    );
    folder.ok(
        "train --init model --train opposite.trees --set holdout=0 --learning-rate 0.2 --out other",
    );
    folder.write("texts.txt", "__label__good fine\n__label__bad fine\n");
    folder.ok("explain model texts.txt --out page.html");
    let page = text(&folder, "page.html");
    assert!(
        page.find("✗ labelled bad").unwrap() < page.find('✓').unwrap()
            && !page.contains("models differ")
    );
    folder.ok("explain model texts.txt --against other --out page.html");
    assert_eq!(text(&folder, "page.html").matches("the other model disagrees").count(), 4);
    folder.fails("explain model texts.txt --out page.svg", 2, "one text");
}

#[test]
fn bad_records_are_named_and_the_others_are_shown() {
    let folder = Folder::with_model();
    let long = "a ".repeat(10_001);
    let rows = format!("first,,\nb,missing,\n{long},,\nc,,unheard\nlast,,\n");
    folder.write("texts.csv", format!("text,span,label\n{rows}"));
    let outcome = folder.feed("explain model texts.csv --out page.html", "");
    let is_named = |line| outcome.stderr.contains(&format!("error: texts.csv:{line}:"));
    assert!(outcome.status == 1 && [3, 4, 5].into_iter().all(is_named), "{}", outcome.stderr);
    let page = text(&folder, "page.html");
    assert!(page.contains(">first<") && page.contains(">last<"));
}

#[test]
fn users_text_stays_text_in_every_picture() {
    let folder = Folder::new();
    folder.write("texts.txt", format!("__label__<b> {HOSTILE}\n__label__</svg> <url <3\n"));
    folder.ok("train paper --train texts.txt --dev texts.txt --out m --report run.html");
    folder.ok("info m --heatmap map.svg");
    folder.ok("explain m texts.txt --out page.html");
    folder.ok("explain m texts.txt --limit 1 --out tree.svg");
    for name in ["run.html", "page.html", "tree.svg", "map.svg"] {
        let file = text(&folder, name);
        assert!(
            file.contains("&lt;")
                && !file.contains("<script")
                && !file.contains(['\u{1b}', '\u{ffff}']),
            "{name}"
        );
    }
    assert!(
        elements(&folder.read("tree.svg")).len() > 50
            && elements(&folder.read("map.svg")).len() > 300
    );
    assert_eq!(text(&folder, "run.html").matches("<svg").count(), 2);
    assert!(!folder.ok("explain m texts.txt").stdout.contains('\u{1b}'));
}

#[test]
fn every_command_has_an_example_and_completes() {
    let folder = Folder::new();
    let help = folder.ok("--help").stdout;
    let script = folder.ok("completions bash").stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = names.filter(|name| !["", "help"].contains(name)).collect();
    assert!(names.len() > 12);
    for name in names {
        assert!(
            folder.ok(&format!("{name} --help")).stdout.contains("Example")
                && script.contains(name),
            "{name}"
        );
    }
}
