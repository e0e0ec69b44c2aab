//! Reads what one model call has used from the answer as it passes, and records that when the call
//! ends, however it ends.

use std::sync::Arc;

use serde_json::Value;

use crate::base::clock;
use crate::base::contract::review;
use crate::base::metrics::{self, RuntimeKind};
use crate::rules::models::{Declared, Prices};
use crate::rules::policy::UserRef;
use crate::services::store::{Relayed, Store, once_reachable};

/// For a call that ends before the provider has counted.
const BYTES_PER_TOKEN: u64 = 4;
/// A longer line is not read.
const MAX_LINE_BYTES: usize = 4 << 20;

pub(super) struct Meter {
    /// None once nothing is to be recorded.
    store: Option<Arc<dyn Store>>,
    user_id: String,
    model: String,
    prices: Prices,
    reading: Reading,
}

#[derive(Default)]
struct Reading {
    request_bytes: u64,
    line: Vec<u8>,
    /// A stream has about one event for each token.
    events: u64,
    counted: Tokens,
}

/// `input` leaves out those of the cache.
#[derive(Default, Clone, Copy, PartialEq, Debug)]
struct Tokens {
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
}

impl Meter {
    pub(super) fn new(
        store: Arc<dyn Store>,
        user: &UserRef,
        declared: Declared<'_>,
        request_bytes: usize,
    ) -> Self {
        Self {
            store: Some(store),
            user_id: user.id.clone(),
            model: declared.full_name(),
            prices: declared.model.prices,
            reading: Reading {
                request_bytes: request_bytes as u64,
                ..Reading::default()
            },
        }
    }

    /// For a call that the provider did not take.
    pub(super) fn cancel(&mut self) {
        self.store = None;
    }

    pub(super) fn read(&mut self, chunk: &[u8]) {
        self.reading.read(chunk);
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        let Some(store) = self.store.take() else {
            return;
        };
        let tokens = self.reading.finish();
        let prices = self.prices;
        let per_million = tokens.input as f64 * prices.input
            + tokens.output as f64 * prices.output
            + tokens.cache_read as f64 * prices.cache_read()
            + tokens.cache_write as f64 * prices.cache_write();
        let cost = per_million / 1e6;
        metrics::model_used(RuntimeKind::User, &self.model, &tokens.by_kind(), cost);

        let used = Relayed {
            user_id: std::mem::take(&mut self.user_id),
            day: clock::day_of(clock::now()),
            model: std::mem::take(&mut self.model),
            requests: 1,
            input: tokens.input + tokens.cache_read + tokens.cache_write,
            output: tokens.output,
            cost,
        };
        tokio::spawn(async move {
            if let Err(failure) = once_reachable(|| store.add_relayed(used.clone())).await {
                tracing::error!("a model call is not recorded: {failure}");
            }
        });
    }
}

impl Reading {
    fn read(&mut self, chunk: &[u8]) {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            if self.line.len() < MAX_LINE_BYTES {
                self.line.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    /// It is an event of a stream, or a whole answer.
    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let data = line.strip_prefix(b"data:");
        self.events += u64::from(data.is_some());
        if !line.windows(7).any(|word| word == b"\"usage\"") {
            return;
        }
        let event: Value = serde_json::from_slice(data.unwrap_or(&line)).unwrap_or_default();
        for usage in [&event["usage"], &event["message"]["usage"]] {
            self.counted.raise_to(usage);
        }
    }

    fn finish(&mut self) -> Tokens {
        self.end_line();
        let mut tokens = self.counted;
        if tokens.input + tokens.cache_read + tokens.cache_write == 0 {
            tokens.input = self.request_bytes / BYTES_PER_TOKEN;
        }
        // Anthropic counts one at the start, and the rest only at the end.
        if tokens.output <= 1 {
            tokens.output = self.events;
        }
        tokens
    }
}

impl Tokens {
    /// Both protocols count reasoning as output.
    fn by_kind(self) -> review::Tokens {
        review::Tokens {
            input: self.input,
            output: self.output,
            reasoning: 0,
            cache_read: self.cache_read,
            cache_write: self.cache_write,
        }
    }

    /// Each protocol reports running totals, under names of its own.
    fn raise_to(&mut self, usage: &Value) {
        let count = |value: &Value| value.as_u64().unwrap_or(0).min(u32::MAX.into());
        let cached = count(&usage["prompt_tokens_details"]["cached_tokens"]);
        let uncached = count(&usage["prompt_tokens"]).saturating_sub(cached);
        self.input = self.input.max(uncached).max(count(&usage["input_tokens"]));
        self.cache_read = self
            .cache_read
            .max(cached)
            .max(count(&usage["cache_read_input_tokens"]));
        self.cache_write = self
            .cache_write
            .max(count(&usage["cache_creation_input_tokens"]));
        self.output = self
            .output
            .max(count(&usage["completion_tokens"]))
            .max(count(&usage["output_tokens"]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens_of(answer: &str) -> [u64; 4] {
        let mut reading = Reading {
            request_bytes: 400,
            ..Reading::default()
        };
        for chunk in answer.as_bytes().chunks(7) {
            reading.read(chunk);
        }
        let tokens = reading.finish();
        [
            tokens.input,
            tokens.output,
            tokens.cache_read,
            tokens.cache_write,
        ]
    }

    #[test]
    fn both_protocols_are_counted_wherever_chunks_end() {
        let openai = r#"{"usage":{"prompt_tokens":30,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":20}}}"#;
        assert_eq!(
            tokens_of(&format!(
                "data: {{\"usage\":null}}\n\ndata: {openai}\r\n\r\ndata: [DONE]\n\n"
            )),
            [10, 5, 20, 0]
        );
        assert_eq!(tokens_of(openai), [10, 5, 20, 0]);

        let start = r#"{"message":{"usage":{"input_tokens":3,"cache_creation_input_tokens":8,"output_tokens":1}}}"#;
        let end = r#"{"usage":{"output_tokens":9}}"#;
        assert_eq!(
            tokens_of(&format!(
                "event: message_start\ndata: {start}\n\ndata: {end}\n\n"
            )),
            [3, 9, 0, 8]
        );
    }

    #[test]
    fn a_call_that_is_cut_short_is_estimated() {
        assert_eq!(tokens_of("data: {}\n\ndata: {}\n\ndata: {"), [100, 3, 0, 0]);
    }
}
