//! Expanding `${NAME}`, and masking what it stood for.

use fastrand::Rng;
use tempfile::NamedTempFile;
use tocsin_actions::secrets::{Mask, Secrets, escape};

fn secrets() -> Secrets {
    let file = NamedTempFile::new().expect("a file");
    std::fs::write(&file, "KEY=hunter2\nEMPTY=\nNESTED='${KEY}'\nUNUSED=plain")
        .expect("it is written");
    Secrets::load(Some(file.path())).expect("it is read")
}

fn random_text(rng: &mut Rng, letters: &str, longest: usize) -> String {
    (0..rng.usize(..=longest))
        .filter_map(|_| rng.choice(letters.as_bytes()))
        .map(|&byte| char::from(byte))
        .collect()
}

#[test]
fn references_are_expanded_once_and_other_dollars_stay() {
    for (written, expanded) in [
        ("Bearer ${KEY}${EMPTY}, ${KEY}", "Bearer hunter2, hunter2"),
        ("$KEY $$ $ {KEY} $", "$KEY $$ $ {KEY} $"),
        ("$${KEY} $${", "${KEY} ${"),
        ("${NESTED}", "${KEY}"),
    ] {
        assert_eq!(secrets().expand(written).unwrap(), expanded);
    }
}

#[test]
fn an_unset_name_and_a_broken_reference_are_errors() {
    let error = |written| secrets().expand(written).unwrap_err().to_string();
    assert!(error("${KEY}${NO_SUCH_NAME}").starts_with("`${NO_SUCH_NAME}` is not set"));
    for broken in ["${", "${}", "${KEY", "${1}", "${KEY:-x}"] {
        assert!(
            error(broken).starts_with("expected a name and `}`"),
            "{broken}"
        );
    }
}

#[test]
fn an_escaped_text_expands_to_itself() {
    let (mut rng, mut secrets) = (Rng::with_seed(1), secrets());
    for _ in 0..5000 {
        let literal = random_text(&mut rng, "${}A", 8);
        assert_eq!(secrets.expand(&escape(&literal)).unwrap(), literal);
    }
}

#[test]
fn only_values_that_were_expanded_are_masked() {
    let mut secrets = secrets();
    secrets.expand("${KEY}${EMPTY}").unwrap();
    assert_eq!(
        secrets.mask().text("plain hunter2hunter2 hunter"),
        "plain ****** hunter"
    );
}

#[test]
fn values_that_overlap_leave_nothing_of_either() {
    let mask = Mask::new(["abcd", "cdef", "bc", "xx"]);
    assert_eq!(
        mask.text("1 abcdef 2 abcd 3 abc 4 xxx"),
        "1 *** 2 *** 3 a*** 4 ***"
    );
}

#[test]
fn output_is_held_back_only_while_it_may_be_a_secret() {
    let mut stream = Mask::new(["hunter2"]).stream();
    assert_eq!(*stream.push(b"ready\n"), *b"ready\n");
    assert_eq!(*stream.push(b"key: hun"), *b"key: ");
    assert_eq!(*stream.push(b"ter2, hunt"), *b"***, ");
    assert_eq!(stream.finish(), b"hunt");
}

#[test]
fn the_result_does_not_depend_on_how_the_output_is_cut() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..5000 {
        let values: Vec<_> = (0..3).map(|_| random_text(&mut rng, "ab\n", 5)).collect();
        let text = random_text(&mut rng, "ab\n", 40);
        let mask = Mask::new(&values);
        let whole = mask.text(&text);
        assert!(
            values
                .iter()
                .all(|value| value.is_empty() || !whole.contains(value))
        );

        let (mut stream, mut shown) = (mask.stream(), Vec::new());
        for piece in text.as_bytes().chunks(rng.usize(1..7)) {
            shown.extend_from_slice(&stream.push(piece));
        }
        shown.extend(stream.finish());
        assert_eq!(shown, whole.as_bytes(), "{values:?} in {text:?}");
    }
}
