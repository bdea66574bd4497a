use serde_json::json;
use tocsin_config::{Diagnostic, Source};

fn example() -> Diagnostic {
    let source = Source::inline("jobs", "first\r\né = 61\r\n");
    Diagnostic::error("too large")
        .at(&source, 12..14)
        .with_help("use 59")
}

#[test]
fn the_faulty_part_is_underlined() {
    let expected = "\
error: too large
 --> jobs:2:5
  |
2 | é = 61
  |     ^^
  |
  = help: use 59";
    assert_eq!(example().render(false), expected);
    assert!(example().render(true).contains('\x1b'));
}

#[test]
fn json_has_every_key() {
    assert_eq!(
        json!([example(), Diagnostic::warning("odd")]),
        json!([
            {"severity": "error", "message": "too large", "help": "use 59",
             "file": "jobs", "line": 2, "column": 5, "span": {"start": 12, "end": 14}},
            {"severity": "warning", "message": "odd", "help": null,
             "file": null, "line": null, "column": null, "span": null},
        ])
    );
}

#[test]
fn any_span_of_any_text_renders_without_control_characters() {
    for text in [
        "",
        "\n",
        "\r\n\r\n",
        "a\x1b[2J\r\n\t日本\u{9b}\u{202e}\n\ne\u{301}\rz\n",
    ] {
        let source = Source::inline(text, text);
        let offsets = || (0..text.len() + 2).chain([usize::MAX]);
        for span in offsets().flat_map(|start| offsets().map(move |end| start..end)) {
            let diagnostic = Diagnostic::error(text).at(&source, span).with_help(text);
            let shown = diagnostic.render(false);
            assert!(
                !shown.contains(['\x1b', '\r', '\u{9b}', '\u{202e}']),
                "{shown:?}"
            );
        }
    }
}

#[test]
fn a_huge_line_is_cut_around_the_fault_and_keeps_its_column() {
    let text = format!("{0}FAULT{0}", "x".repeat(1_000_000));
    let source = Source::inline("big", &text);
    let shown = Diagnostic::error("bad")
        .at(&source, 1_000_000..1_000_005)
        .render(false);
    assert!(
        shown.contains("big:1:1000001") && shown.contains("xFAULTx"),
        "{shown}"
    );
    assert_eq!(shown.matches('^').count(), 5);

    let everything = Diagnostic::error(&text).at(&source, 0..text.len());
    assert!(everything.render(false).len() < 2000);
}
