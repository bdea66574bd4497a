//! TLS to a real PostgreSQL, with certificates that openssl makes.

use std::fs;
use std::process::Command;

use tempfile::TempDir;
use tocsin_testing::Postgres;

use crate::support::*;

struct Secured {
    cluster: Postgres,
    folder: TempDir,
}

impl Secured {
    /// A cluster that takes only TLS, with a certificate for 127.0.0.1 from `issuer` or else itself.
    fn start(issuer: Option<&str>) -> Self {
        let secured = Self {
            cluster: Postgres::start(),
            folder: TempDir::new().unwrap(),
        };
        secured.certify("authority", None);
        secured.certify("stranger", None);
        secured.certify("server", issuer);
        for name in ["server.crt", "server.key", "authority.crt"] {
            let contents = fs::read(secured.folder.path().join(name)).unwrap();
            secured.cluster.put_file(name, &contents);
        }
        let cluster = &secured.cluster;
        cluster.sql(
            "CREATE ROLE ann LOGIN SUPERUSER PASSWORD 'secret'; CREATE ROLE bob LOGIN SUPERUSER",
        );
        cluster.put_file(
            "postgresql.auto.conf",
            b"ssl = on\nssl_ca_file = 'authority.crt'\n",
        );
        let rules =
            "hostssl all bob 127.0.0.1/32 cert\nhostssl all ann 127.0.0.1/32 scram-sha-256\n";
        cluster.put_file("pg_hba.conf", rules.as_bytes());
        cluster.restart();
        secured
    }

    fn certify(&self, name: &str, issuer: Option<&str>) {
        let mut line = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
             -keyout {name}.key -out {name}.crt -addext subjectAltName=IP:127.0.0.1"
        );
        if let Some(issuer) = issuer {
            line +=
                &format!(" -CA {issuer}.crt -CAkey {issuer}.key -addext basicConstraints=CA:FALSE");
        }
        let mut openssl = Command::new("openssl");
        let made = openssl
            .args(line.split(' '))
            .current_dir(&self.folder)
            .output();
        let made = made.expect("this test needs openssl");
        assert!(made.status.success(), "{made:?}");
    }

    /// In `params`, `DIR` stands for the certificates' folder. `host` is only a name to check.
    fn address(&self, user: &str, host: &str, params: &str) -> String {
        let params = params.replace("DIR", self.folder.path().to_str().unwrap());
        let port = self.cluster.port();
        format!("postgres://{user}@{host}:{port}/postgres?hostaddr=127.0.0.1&{params}")
    }

    #[track_caller]
    fn takes(&self, host: &str, params: &str) {
        connect(&self.address("ann:secret", host, params)).unwrap();
    }

    #[track_caller]
    fn refuses(&self, host: &str, params: &str, cause: &str) {
        assert_says(&refusal(&self.address("ann:secret", host, params)), cause);
    }
}

#[test]
fn each_mode_checks_what_libpq_does() {
    let db = Secured::start(Some("authority"));
    let (named, other) = ("127.0.0.1", "other.invalid");
    db.refuses(named, "sslmode=disable", "no encryption");
    for params in [
        "",
        "sslmode=allow",
        "sslmode=prefer",
        "sslmode=require&channel_binding=require",
    ] {
        db.takes(other, params);
    }
    db.takes(other, "sslmode=verify-ca&sslrootcert=DIR/authority.crt");
    db.takes(named, "sslmode=verify-full&sslrootcert=DIR/authority.crt");
    db.refuses(
        other,
        "sslmode=verify-full&sslrootcert=DIR/authority.crt",
        "not valid for name",
    );
    for mode in ["require", "verify-ca", "verify-full"] {
        db.refuses(
            named,
            &format!("sslmode={mode}&sslrootcert=DIR/stranger.crt"),
            "UnknownIssuer",
        );
    }
    db.refuses(
        named,
        "sslmode=require&sslrootcert=system",
        "needs sslmode=verify-full",
    );
    db.refuses(named, "sslrootcert=system", "UnknownIssuer");
    db.refuses(
        named,
        "sslmode=require&sslrootcert=DIR/missing",
        "cannot read the sslrootcert",
    );
    db.refuses(
        named,
        "sslmode=require&sslrootcert=DIR/server.key",
        "found none",
    );
    let wrong_password = refusal(&db.address("ann:wrong", named, ""));
    assert_says(&wrong_password, "password authentication failed");

    db.certify("bob", Some("authority"));
    connect(&db.address("bob", named, "sslcert=DIR/bob.crt&sslkey=DIR/bob.key")).unwrap();
    assert_says(
        &refusal(&db.address("bob", named, "")),
        "valid client certificate",
    );
}

#[test]
fn a_self_signed_certificate_can_be_trusted_by_itself() {
    let db = Secured::start(None);
    db.takes(
        "127.0.0.1",
        "sslmode=verify-full&sslrootcert=DIR/server.crt",
    );
    db.refuses(
        "other.invalid",
        "sslmode=verify-full&sslrootcert=DIR/server.crt",
        "not valid for name",
    );
    db.refuses(
        "127.0.0.1",
        "sslmode=verify-ca&sslrootcert=DIR/stranger.crt",
        "invalid peer certificate",
    );
}
