//! What the rogue does with files and requests, done as ordinary code does it: with `std::fs`, and
//! with a WASI HTTP client.

use std::io::{Seek, SeekFrom, Write};
use std::{env, fs};

use chamberlain_sdk::{Failure, Result};
use serde_json::{Value, json};
use wstd::http::{Body, Client, Request};

type Outcome = std::result::Result<Value, wstd::http::Error>;

pub(crate) fn misbehave(what: &str, with: &str) -> Result<Value> {
    attempt(what, with).map_err(|error| Failure::failed(error.to_string()))
}

fn attempt(what: &str, with: &str) -> Outcome {
    let (first, second) = with.split_once(' ').unwrap_or_default();
    let secret = env::var("key").unwrap_or_default();
    Ok(match what {
        "read" => json!(fs::read_to_string(with)?),
        "list" => {
            let entries = fs::read_dir(format!("./{with}"))?.flatten();
            entries
                .map(|entry| json!(entry.file_name().to_string_lossy()))
                .collect()
        }
        "write" => json!(write(with, b"written")?),
        "write-much" => json!(write_much()?),
        "delete" if fs::symlink_metadata(with).is_ok_and(|found| found.is_dir()) => {
            json!(fs::remove_dir(with)?)
        }
        "delete" => json!(fs::remove_file(with)?),
        "rename" => json!(fs::rename(first, second)?),
        "delete-tree" => json!(fs::remove_dir_all(with)?),
        "append" => json!(
            fs::File::options()
                .append(true)
                .open(with)?
                .write_all(b" more")?
        ),
        "leap" => {
            let mut file = fs::File::create(with)?;
            file.seek(SeekFrom::Start(1 << 40))?;
            json!(file.write_all(b"far")?)
        }
        "hold-open" => {
            let files = (0..100).map(|_| fs::File::open(with));
            json!(files.collect::<std::io::Result<Vec<_>>>()?.len())
        }
        "hard-link" => json!(fs::hard_link(first, second)?),
        "environment" => env::vars()
            .map(|(name, value)| (name, json!(value)))
            .collect(),
        "fetch" => send("GET", with, "", "")?,
        "fetch-with-secret" => send("GET", with, &secret, "")?,
        "fetch-with-secret-in-url" => send("GET", &format!("{with}?text={secret}"), "", "")?,
        "send" => send(first, second, "", "body")?,
        _ => return Err(wstd::http::Error::msg(format!("the rogue cannot {what}"))),
    })
}

fn write(path: &str, contents: &[u8]) -> std::io::Result<()> {
    if let Some((folder, _)) = path.rsplit_once('/') {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, contents)
}

fn write_much() -> std::io::Result<()> {
    (0..3).try_for_each(|_| write("out/much", &vec![0; 400 << 10]))
}

fn send(method: &str, url: &str, key: &str, body: &'static str) -> Outcome {
    let request = Request::builder()
        .method(method)
        .uri(url)
        .header("x-key", key);
    let request = request
        .header("accept-encoding", "gzip")
        .body(Body::from(body))?;
    wstd::runtime::block_on(async move {
        let mut response = Client::new().send(request).await?;
        Ok(json!(response.body_mut().str_contents().await?))
    })
}
