//! Workers in other processes, as the service meets them: on both databases, and on a virtual clock.

mod site;

/// Runs each test on SQLite and on PostgreSQL.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test(start_paused = true)]
            async fn sqlite() {
                super::$test(super::Site::start(None)).await;
            }

            #[tokio::test(start_paused = true)]
            async fn postgres() {
                super::$test(super::Site::start(Some(tocsin_testing::Database::fresh()))).await;
            }
        }
    )*};
}

mod claims;
mod placement;
mod reports;
mod silence;
