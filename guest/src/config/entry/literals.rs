//! Notices `$NAME` and `!command` where they are taken as written, which is seldom what their author meant.
//!
//! A remark never quotes the value, in case it is a password after all.

use crate::config::machine::Machine;
use crate::config::variables;

/// For the value of a variable, a header or a secret, outside pi's format.
pub fn of_value(machine: &Machine, name: &str, template: &str) -> Option<String> {
    let program = template.strip_prefix('!').and_then(|line| line.split_whitespace().next());
    if program.is_some_and(|program| machine.find_program(&machine.expand_home(program)).is_some()) {
        return Some(format!(
            "the value of {name} starts with !, and is sent as written; a command is run only in pi's format, in {}",
            machine.show(&machine.in_agent("mcp.json"))
        ));
    }
    let variable = likely_variable(machine, template)?;
    Some(format!("${variable} in {name} is sent as written; for the variable, write ${{{variable}}}"))
}

pub fn of_argument(machine: &Machine, template: &str) -> Option<String> {
    // A longer text may be a script that another shell reads, as after `ssh` or `docker run`.
    let variable = likely_variable(machine, template).filter(|_| template.split(' ').count() <= 3)?;
    Some(format!("${variable} in an argument is sent as written; for the variable, write ${{{variable}}}"))
}

fn likely_variable<'a>(machine: &Machine, template: &'a str) -> Option<&'a str> {
    let is_words = |name: &str| name.contains('_') || !name.contains(|c: char| c.is_ascii_digit());
    variables::bare(template).map(|(_, name)| name).find(|name| is_words(name) || machine.variable(name).is_some())
}
