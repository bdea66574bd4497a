//! Checking and evaluating expressions.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::{Value, json};
use tocsin_condition::{Variables, evaluate, references};

fn verdict_unless(is_stopped: bool, expression: &str, output: &Value) -> Result<bool, String> {
    let variables = Variables {
        inputs: vec![("a", output)],
        params: &json!({ "region": "north" }),
        run: &json!({ "scheduled_at": "2026-03-01T23:30:00Z", "payload": null }),
    };
    references(expression).expect("a valid expression");
    evaluate(
        expression,
        &variables,
        Arc::new(AtomicBool::new(is_stopped)),
    )
}

fn verdict(expression: &str, output: &Value) -> Result<bool, String> {
    verdict_unless(false, expression, output)
}

#[test]
fn json_compares_as_it_reads() {
    let output = json!({
        "rows": 1, "ratio": 1.0, "half": 0.5, "large": u64::MAX, "list": [1, 2, 3], "name": "web-12",
    });
    for expression in [
        "inputs.a.rows > 0 && inputs.a.rows == 1.0 && inputs.a.rows < 1.5",
        "inputs.a.ratio == 1 && inputs.a.ratio >= 1 && inputs.a.half < 1",
        "inputs.a.rows + 1 == 2 && inputs.a.rows % 2 == 1 && inputs.a.large > 0",
        "inputs.a.ratio in [1] && 2.0 in inputs.a.list && inputs.a.list[inputs.a.rows] == 2",
        "double(inputs.a.rows) / 2.0 == inputs.a.half",
        "inputs.a.list.filter(x, x > 1).map(x, x * 2) + [0] == [4, 6, 0]",
        "inputs.a.list.exists_one(x, x == 2) && inputs.a.list.all(x, x > 0)",
        "has(inputs.a.rows) && !has(inputs.a.cols) && run.payload == null",
        r"inputs['a'].name.matches('^web-\\d+$') && !matches(params.region, 'south')",
        "timestamp(run.scheduled_at).getDayOfWeek('Europe/Berlin') == 1",
        "inputs.a.missing > 0 || type(inputs.a.name) == string",
        "{'k': inputs.a.name}.k.startsWith('web') && size(string(inputs.a.rows)) == 1",
    ] {
        assert_eq!(verdict(expression, &output), Ok(true), "{expression}");
        let opposite = format!("!({expression})");
        assert_eq!(verdict(&opposite, &output), Ok(false), "{expression}");
    }
}

#[test]
fn what_is_neither_true_nor_false_is_an_error() {
    for (expression, output, words) in [
        ("inputs.a.rows > 0", json!({}), "there is no key `rows`"),
        ("inputs.a.rows > 0", json!(null), "a key in `null`"),
        (
            "inputs.a > 0",
            json!("1"),
            "`>` does not take string and int",
        ),
        ("inputs.a", json!(1), "expected true or false"),
        ("inputs.a * 2 > 0", json!(0.5), "`double(…)`"),
        ("1 / inputs.a > 0", json!(0), "divides by zero"),
        ("inputs.a[3] > 0", json!([]), "no item"),
        (
            "'a'.matches(inputs.a)",
            json!("("),
            "invalid regular expression",
        ),
        (
            "inputs.a.matches('a')",
            json!("a".repeat(300_000)),
            "at most 256 KiB",
        ),
    ] {
        let error = verdict(expression, &output).expect_err(expression);
        assert!(error.contains(words), "{expression}: {error}");
    }
}

#[test]
fn memory_and_iterations_are_bounded_and_no_operator_hides_that() {
    let text = json!("x".repeat(1 << 20));
    let doubled = |step: &str| format!("size([inputs.a]{}) > 0 || true", step.repeat(12));
    for step in [".map(x, [x, x])", ".map(x, x + x)", ".map(x, {1: x, 2: x})"] {
        let error = verdict(&doubled(step), &text).expect_err(step);
        assert!(error.contains("128 MiB"), "{error}");
    }
    let list = Value::from_iter(0..10_000);
    let linear = "size(inputs.a.map(x, x + 1).filter(x, x < size(inputs.a))) == 9999";
    assert_eq!(verdict(linear, &list), Ok(true));
    let error = verdict("inputs.a.all(x, inputs.a.all(y, true)) || true", &list);
    assert!(error.is_err_and(|it| it.contains("1000000 iterations")));
    assert!(verdict_unless(true, "inputs.a == inputs.a || true", &list).is_err());
}

#[test]
fn a_mistake_is_located() {
    for (expression, marked, words) in [
        ("'é' == 'é' && params.a = 1", "=", "invalid CEL"),
        ("params.a and params.b", "and", "invalid CEL"),
        ("params.a >", "params.a >", "ends too soon"),
        ("'é' != 'a' && len(inputs.a) > 0", "len", "unknown function"),
        ("inputs.a.lower() == 'a'", "lower", "unknown function"),
        ("contains(inputs.a, 'a')", "contains", "cannot be called"),
        ("inputs.a.matches('(a')", "(a", "regular expression"),
        (
            "inputs.a.matches('(a{99}){99}')",
            "(a{99}){99}",
            "regular expression",
        ),
        ("'yes'", "'yes'", "true or false"),
    ] {
        let mistake = references(expression).expect_err(expression);
        assert!(mistake.message.contains(words), "{mistake:?}");
        assert_eq!(&expression[mistake.span], marked);
    }
}

#[test]
fn length_and_nesting_are_limited() {
    for (expression, words) in [
        (" ".repeat(3000) + "true", "at most 2048 bytes"),
        (
            "(".repeat(1000) + "true" + &")".repeat(1000),
            "nested deeper",
        ),
        ("[".repeat(2000), "nested deeper"),
        ("1+".repeat(1000) + "1 > 0", "nested deeper"),
        ("run".to_owned() + &".a".repeat(1000), "nested deeper"),
        ("[1].all(x, ".repeat(5) + "true)))))", "at most 4 loops"),
    ] {
        let mistake = references(&expression).expect_err(words);
        assert!(mistake.message.contains(words), "{mistake:?}");
    }
}

#[test]
fn no_fragment_of_an_expression_defeats_the_parser() {
    let whole =
        "has(inputs.é) || [1, {'é\\n': 2u}].exists(x, x.y['z'] in b'\\x01' ? -1e3 : !T{a: r\"\"})";
    let ends = || (0..=whole.len()).filter(|&it| whole.is_char_boundary(it));
    for text in ends().flat_map(|at| [&whole[..at], &whole[at..]]) {
        if let Err(mistake) = references(text) {
            assert!(!mistake.message.contains("cannot handle"), "{text}");
            assert!(text.get(mistake.span).is_some(), "{text}");
        }
    }
}

#[test]
fn references_have_their_keys_but_leave_out_the_variables_of_loops() {
    let expression =
        "'é' != run.steps['a-b'].state && inputs.list.exists(run, run.x > inputs[params.p].y)";
    let found = references(expression).expect("a valid expression");
    let paths = found.iter().map(|it| {
        let words = it.path.iter().chain(&it.compared_with);
        Vec::from_iter(words.map(|word| &expression[word.span.clone()])).join(" ")
    });
    assert_eq!(
        Vec::from_iter(paths),
        ["run steps a-b state é", "inputs list", "inputs", "params p"]
    );
}
