//! Reads the common options before the commands are known, since they say which server has the
//! commands. A word that may be another flag's value is never taken for one of them: a title such
//! as `--server=…` must not decide where the token goes.

use std::ffi::OsString;

use super::Global;

/// The common options, and the first two words that are no options.
pub(super) fn parse_global_options(arguments: &[OsString]) -> (Global, [String; 2]) {
    let mut global = Global::default();
    let mut plain = Vec::new();
    let mut words = arguments.iter().skip(1).map(|word| word.to_string_lossy());
    let mut may_be_value = false;
    while let Some(word) = words.next() {
        let (flag, attached) = match word.split_once('=') {
            Some((flag, value)) => (flag, Some(value.to_owned())),
            None => (&*word, None),
        };
        let follows_other_flag = std::mem::replace(&mut may_be_value, false);
        match flag {
            "--" => break,
            "--json" => global.json = true,
            "--quiet" | "-q" => {}
            "--server" | "--port" | "-p" if follows_other_flag => may_be_value = attached.is_none(),
            "--server" => global.server = attached.or_else(|| words.next().map(Into::into)),
            "--port" | "-p" => {
                let port = attached.or_else(|| words.next().map(Into::into));
                global.port = port.and_then(|port| port.parse().ok());
            }
            _ if word.starts_with('-') => may_be_value = attached.is_none(),
            _ => plain.push(word.into_owned()),
        }
    }
    (
        global,
        [0, 1].map(|index| plain.get(index).cloned().unwrap_or_default()),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(line: &str) -> Option<String> {
        let arguments: Vec<OsString> = line.split(' ').map(Into::into).collect();
        parse_global_options(&arguments).0.server
    }

    #[test]
    fn a_word_that_may_be_a_value_names_no_server() {
        for line in [
            "chamberlain session create --title --server=there",
            "chamberlain session create --title --server there",
            "chamberlain session create --wait --title --server=there",
            "chamberlain call -- --server=there",
        ] {
            assert_eq!(server(line), None, "{line}");
        }
    }

    #[test]
    fn any_other_does() {
        for line in [
            "chamberlain --server there session list",
            "chamberlain session list -q --server=there",
            "chamberlain session create --title x --server there",
            "chamberlain session create --title=x --server there",
        ] {
            assert_eq!(server(line).as_deref(), Some("there"), "{line}");
        }
    }
}
