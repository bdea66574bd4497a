//! Running a test's own statements.

use tokio_postgres::{Error, NoTls, SimpleQueryMessage};

/// Each call has a connection and a thread of its own, so it works within any runtime.
pub(crate) fn rows(url: &str, sql: &str) -> Result<Vec<Vec<String>>, Error> {
    let on_thread = || {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().expect("a runtime");
        runtime.block_on(ask(url, sql))
    };
    std::thread::scope(|scope| scope.spawn(on_thread).join().expect("an answer"))
}

async fn ask(url: &str, sql: &str) -> Result<Vec<Vec<String>>, Error> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    let asked = async move { client.simple_query(sql).await };
    let (messages, _) = tokio::join!(asked, connection);
    let rows = messages?.into_iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => {
            let cells = (0..row.len()).map(|column| row.get(column).unwrap_or_default());
            Some(cells.map(str::to_owned).collect())
        }
        _ => None,
    });
    Ok(rows.collect())
}
