//! Transactions, tokens, sessions and idempotency keys.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use tocsin_engine::later;
use tocsin_store::{Error, Grant, Receipt, Role, Store, Token};

use crate::support::*;

on_both!(
    a_failed_transaction_leaves_nothing,
    a_reader_keeps_its_view_and_holds_up_no_writer,
    writers_never_overlap,
    a_token_is_found_by_its_hash_until_revoked,
    a_worker_token_keeps_its_grant,
    a_session_ends,
    a_receipt_lasts_ninety_days,
);

fn token(name: &str) -> Token {
    Token {
        name: name.into(),
        role: Role::Viewer,
        job: None,
        grant: Grant::default(),
        created_at: at("09:00"),
    }
}

fn a_failed_transaction_leaves_nothing(store: &Store) {
    let failed = store.write(|db| db.seed(1).and(Err::<(), _>(Error::Foreign)));
    assert!(matches!(failed, Err(Error::Foreign)));
    // More often than there are connections to lose.
    for _ in 0..6 {
        let panics = || store.write(|db| db.seed(2).map(|seed| assert_eq!(seed, 0)));
        assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    }
    assert_eq!(write(store, |db| db.seed(u64::MAX)), u64::MAX);
    assert_eq!(write(store, |db| db.seed(4)), u64::MAX);
}

fn a_reader_keeps_its_view_and_holds_up_no_writer(store: &Store) {
    read(store, |view| {
        assert!(view.tokens("", 9)?.is_empty());
        write(store, |db| db.add_token(&token("new"), "hash"));
        view.tokens("", 9).map(|tokens| assert!(tokens.is_empty()))
    });
    assert_eq!(read(store, |db| db.tokens("", 9)), [token("new")]);
}

fn writers_never_overlap(store: &Store) {
    let add_next = || {
        write(store, |db| {
            let next = db.tokens("", usize::MAX)?.len().to_string();
            db.add_token(&token(&next), &next)
        })
    };
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert!((0..5).all(|_| add_next())));
        }
    });
    assert_eq!(read(store, |db| db.tokens("", usize::MAX)).len(), 40);
}

fn a_token_is_found_by_its_hash_until_revoked(store: &Store) {
    let narrow = Token {
        role: Role::Heartbeat,
        job: Some(name("job")),
        ..token("a")
    };
    let add = |token: &Token, hash| write(store, |db| db.add_token(token, hash));
    assert!(add(&token("Z"), "1") && add(&narrow, "2") && !add(&narrow, "3"));
    assert_eq!(read(store, |db| db.token("2")), Some(narrow.clone()));
    assert_eq!(read(store, |db| db.tokens("Z", 9)), [narrow]);
    let revoke = |name| write(store, |db| db.revoke_token(name));
    assert_eq!(
        [revoke("a\0"), revoke("a"), revoke("a")],
        [false, true, false]
    );
    assert_eq!(read(store, |db| db.token("2")), None);
}

fn a_worker_token_keeps_its_grant(store: &Store) {
    let worker = Token {
        role: Role::Worker,
        grant: Grant {
            labels: ["db".into()].into(),
            default: true,
            handlers: ["bill-*".into()].into(),
        },
        ..token("w")
    };
    assert!(write(store, |db| db.add_token(&worker, "1")));
    assert_eq!(read(store, |db| db.token("1")), Some(worker));
}

fn a_session_ends(store: &Store) {
    write(store, |db| {
        db.begin_session("session", "token", at("09:00"), at("10:00"))
    });
    let token_at = |time| read(store, |db| db.session_token("session", at(time)));
    assert_eq!(
        [token_at("09:59"), token_at("10:00")],
        [Some("token".into()), None]
    );
    write(store, |db| db.end_session("session"));
    assert_eq!(token_at("09:59"), None);
}

fn a_receipt_lasts_ninety_days(store: &Store) {
    let receipt = |answer: &str| Receipt {
        fingerprint: "print".into(),
        answer: answer.into(),
    };
    let day = |days: u64| later(at("09:00"), Duration::from_hours(24 * days));
    let keys = ["key", "key\0", "key\u{1}", "key\u{1}\u{1}"];
    for key in keys {
        write(store, |db| {
            db.keep_receipt("scope", key, &receipt(key), day(0))
        });
    }
    let found = |scope, key, days| read(store, |db| db.receipt(scope, key, day(days)));
    for key in keys {
        assert_eq!(found("scope", key, 90), Some(receipt(key)));
    }
    assert_eq!(
        [found("other", "key", 0), found("scope", "key", 91)],
        [None, None]
    );
    write(store, |db| {
        db.keep_receipt("scope", "key", &receipt("anew"), day(91))
    });
    assert_eq!(found("scope", "key", 91), Some(receipt("anew")));
    for left in [1, 0] {
        write(store, |db| db.prune_receipts(day(91), 2));
        let kept = keys[1..].iter().filter_map(|key| found("scope", key, 0));
        assert_eq!(kept.count(), left);
    }
    assert_eq!(found("scope", "key", 91), Some(receipt("anew")));
}
