//! Makes commands and flags from a manifest, and an action's input from what was typed.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint, value_parser};
use serde_json::{Map, Value};

use super::help;
use crate::base::failure::{Code, Failure, Result};
use crate::base::text;
use crate::rules::manifest::{Action, Audience, Commands, DIRECTORY, Kind, PROJECT_ID, Parameter};

const FOLLOW: &str = "follow";
const ARGUMENT: &str = "argument";
const SAVE: &str = "save";
/// The server takes no larger request.
const MAX_FILE_BYTES: u64 = 1 << 20;

pub(super) fn family_command(family: &Commands) -> Command {
    let mut command = Command::new(family.name.to_string()).about(family.description.clone());
    for action in family
        .actions
        .iter()
        .filter(|action| action.audience != Audience::Component)
    {
        let own = Command::new(action.name.clone()).about(action.title.clone());
        command = command.subcommand(with_arguments(own, family, action, &Map::new()));
        for preset in &action.presets {
            let own = Command::new(preset.name.clone()).about(preset.title.clone());
            command = command.subcommand(with_arguments(own, family, action, &preset.input));
        }
    }
    match family
        .default_action
        .as_deref()
        .and_then(|name| family.action(name))
    {
        Some(default) => command
            .args(arguments(default, &Map::new()))
            .subcommand_negates_reqs(true),
        None => command
            .subcommand_required(true)
            .arg_required_else_help(true),
    }
}

fn with_arguments(
    command: Command,
    family: &Commands,
    action: &Action,
    preset: &Map<String, Value>,
) -> Command {
    let example = action.shown.example.as_ref().map(|flags| {
        let mut words = vec![&*family.name, command.get_name()];
        // A preset's command has no flag for what it fills in.
        words.extend(
            flags
                .split(' ')
                .filter(|word| !preset.keys().any(|name| *word == format!("--{name}"))),
        );
        help::example(text::one_line(&words.join(" ")).trim())
    });
    let command = command.args(arguments(action, preset));
    match example {
        Some(example) => command.after_help(example),
        None => command,
    }
}

/// What a family's command asks for.
pub(super) struct Chosen<'a> {
    pub(super) action: &'a Action,
    pub(super) input: Map<String, Value>,
    pub(super) follows: bool,
    /// The folder for its attachments.
    pub(super) save_to: Option<PathBuf>,
}

pub(super) fn chosen<'a>(family: &'a Commands, matches: &ArgMatches) -> Result<Chosen<'a>> {
    let default_name = family.default_action.as_deref().unwrap_or_default();
    let (name, matches) = matches.subcommand().unwrap_or((default_name, matches));
    let (action, mut input) = find_command(family, name)
        .ok_or_else(|| Failure::invalid(format!("{} has no command {name}", family.name)))?;
    for parameter in &action.parameters {
        if !input.contains_key(&parameter.name)
            && let Some(value) = given_value(action, parameter, matches)?
        {
            input.insert(parameter.name.clone(), value);
        }
    }

    let is_asked = matches!(matches.try_get_one(FOLLOW), Ok(Some(true)));
    let follow = action
        .shown
        .follow
        .as_ref()
        .filter(|follow| follow.always || is_asked);
    for (name, value) in follow.iter().flat_map(|follow| &follow.input) {
        input.entry(name).or_insert(value.clone());
    }
    Ok(Chosen {
        action,
        input,
        follows: follow.is_some(),
        save_to: matches.try_get_one(SAVE).ok().flatten().cloned(),
    })
}

/// The action with this name, else the action and input of the preset with this name.
pub(super) fn find_command<'a>(
    family: &'a Commands,
    name: &str,
) -> Option<(&'a Action, Map<String, Value>)> {
    if let Some(action) = family.action(name) {
        return Some((action, Map::new()));
    }
    family.actions.iter().find_map(|action| {
        let preset = action.presets.iter().find(|preset| preset.name == name)?;
        Some((action, preset.input.clone()))
    })
}

fn arguments(action: &Action, preset: &Map<String, Value>) -> Vec<Arg> {
    action
        .parameters
        .iter()
        .filter(|parameter| !preset.contains_key(&parameter.name))
        .flat_map(|parameter| {
            if is_argument(action, parameter) {
                return with_and_without_flag(parameter);
            }
            flags(parameter)
        })
        .chain(follow_flag(action))
        .chain(save_flag(action))
        .collect()
}

fn is_argument(action: &Action, parameter: &Parameter) -> bool {
    action.shown.argument.as_ref() == Some(&parameter.name)
        && parameter.kind == Kind::String
        && !parameter.reads_file()
}

fn with_and_without_flag(parameter: &Parameter) -> Vec<Arg> {
    let (id, _) = ids(parameter);
    let flag = parameter.flags().remove(0);
    let mut argument = Arg::new(ARGUMENT)
        .value_name(flag.to_uppercase().replace('-', "_"))
        .help(format!("The same as --{flag}"))
        .conflicts_with(id.clone());
    // A command that names its folder does not fall back on the working directory.
    if parameter.required || parameter.name == DIRECTORY {
        argument = argument.required_unless_present(id);
    }
    let flags = flags(parameter)
        .into_iter()
        .map(|flag| flag.required(false));
    flags.chain([argument]).collect()
}

/// A parameter that has such a flag keeps it.
fn is_taken(action: &Action, flag: &str) -> bool {
    let mut flags = action.parameters.iter().flat_map(Parameter::flags);
    flags.any(|taken| taken == flag)
}

fn save_flag(action: &Action) -> Option<Arg> {
    let flag = Arg::new(SAVE)
        .long(SAVE)
        .value_name("DIR")
        .value_parser(value_parser!(PathBuf))
        .help("Save the result's attachments in this folder. Default: a new temporary one, unless they are in the project");
    (action.attaches && !is_taken(action, SAVE)).then_some(flag)
}

fn follow_flag(action: &Action) -> Option<Arg> {
    let follow = action.shown.follow.as_ref()?;
    let flag = Arg::new(FOLLOW)
        .long(FOLLOW)
        .action(ArgAction::SetTrue)
        .hide(follow.always)
        .help("Print the work as it happens. With --json, one event a line");
    (!is_taken(action, FOLLOW)).then_some(flag)
}

/// With a prefix, so that no parameter's name is that of a common option.
fn ids(parameter: &Parameter) -> (String, String) {
    (
        format!("value:{}", parameter.name),
        format!("companion:{}", parameter.name),
    )
}

fn long_flag(id: &str, flags: Vec<String>) -> Option<Arg> {
    let mut flags = flags.into_iter();
    Some(Arg::new(id.to_owned()).long(flags.next()?).aliases(flags))
}

fn flags(parameter: &Parameter) -> Vec<Arg> {
    let (id, companion_id) = ids(parameter);
    let help = match parameter.name.as_str() {
        DIRECTORY => "Work in this directory. Default: the working directory".to_owned(),
        PROJECT_ID => "Work in this project, by id or label, in place of a directory".to_owned(),
        _ if parameter.is_structured() => {
            let takes = format!("Takes {}", parameter.expectation());
            let sentences: Vec<&str> = parameter.help().into_iter().chain([&*takes]).collect();
            text::one_line(&sentences.join(". "))
        }
        _ => text::one_line(parameter.help().unwrap_or_default()),
    };
    let Some(main) = long_flag(&id, parameter.flags()) else {
        return Vec::new();
    };
    let companion = long_flag(&companion_id, parameter.companion_flags())
        .map(|companion| companion.conflicts_with(id));
    let main = main
        .help(help)
        .value_name(parameter.flags()[0].to_uppercase().replace('-', "_"));
    let main = match parameter.kind {
        Kind::Boolean => return boolean_flags(main, companion),
        Kind::Enum => main.value_parser(PossibleValuesParser::new(parameter.values.clone())),
        Kind::Integer | Kind::Number => main.allow_negative_numbers(true).value_name("N"),
        Kind::List => main.action(ArgAction::Append).allow_hyphen_values(true),
        Kind::String if parameter.name == DIRECTORY => main.value_hint(ValueHint::DirPath),
        Kind::String => main.allow_hyphen_values(true),
        Kind::Object | Kind::Variant => main.value_name("JSON"),
    };
    let Some(file) = companion else {
        return vec![main.required(parameter.required)];
    };
    let file = file
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help("The same, from a file; - is stdin");
    if parameter.required {
        return vec![main.required_unless_present(companion_id), file];
    }
    vec![main, file]
}

fn boolean_flags(main: Arg, negation: Option<Arg>) -> Vec<Arg> {
    let main = main
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .value_name("BOOL");
    let negation = negation.map(|negation| negation.action(ArgAction::SetTrue).hide(true));
    [main].into_iter().chain(negation).collect()
}

/// As text, which the registry converts by the declared type.
fn given_value(
    action: &Action,
    parameter: &Parameter,
    matches: &ArgMatches,
) -> Result<Option<Value>> {
    let (id, companion) = ids(parameter);
    // A structured list may be given whole, as one JSON text.
    if parameter.kind == Kind::List
        && let Some(items) = matches.get_many::<String>(&id)
        && (items.len() > 1 || !parameter.is_structured())
    {
        return Ok(Some(items.cloned().collect()));
    }
    let mut written = matches.get_one::<String>(&id);
    if is_argument(action, parameter) {
        written = written.or(matches.get_one(ARGUMENT));
    }
    Ok(match written {
        Some(path) if parameter.name == DIRECTORY => {
            Some(super::absolute(Path::new(path))?.to_string_lossy().into())
        }
        Some(dash) if dash == "-" && parameter.reads_file() => {
            Some(read_text(Path::new(dash))?.into())
        }
        Some(text) => Some(text.as_str().into()),
        None if parameter.kind == Kind::Boolean => {
            matches.get_flag(&companion).then_some(false.into())
        }
        None if parameter.reads_file() => match matches.get_one::<PathBuf>(&companion) {
            Some(path) => Some(read_text(path)?.into()),
            None => None,
        },
        None => None,
    })
}

/// `-` is stdin.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin {
        "stdin".into()
    } else {
        path.display().to_string()
    };
    let unreadable =
        |error: &dyn std::fmt::Display| Failure::invalid(format!("could not read {name}: {error}"));
    let source: Box<dyn Read> = if is_stdin {
        Box::new(super::prompt::rest_of_stdin())
    } else {
        Box::new(std::fs::File::open(path).map_err(|error| unreadable(&error))?)
    };
    let mut bytes = Vec::new();
    source
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(&error))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Code::TooLarge.because(format!(
            "{name} is larger than 1 MiB, the most that a request holds"
        )));
    }
    let decoded = text::decode(bytes).map_err(|error| unreadable(&error))?;
    let text = decoded.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Err(Failure::invalid(format!("{name} is empty")));
    }
    Ok(text.to_owned())
}
