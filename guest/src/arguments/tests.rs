//! The rule for arguments, and arguments as typed in a shell.

use serde_json::{Value, json};

use super::{Parameters, fit, parse, read_words};
use crate::wit::connection::{CommandLine, Guessing, ShellOption};
use crate::{mutate, schema};

fn parameters(schema: &Value) -> Parameters {
    let repaired = schema::repair(schema).unwrap();
    Parameters { schema: repaired.schema, renames: repaired.renames }
}

/// What the server gets.
fn sent(schema: &Value, arguments: &str) -> Result<String, String> {
    let parameters = parameters(schema);
    let mut settled = parameters.settle(parse(arguments)?)?;
    parameters.restore_names(&mut settled);
    Ok(settled.to_string())
}

/// What the server gets for the one parameter, or `None` if the call is refused.
fn one(property: &Value, written: &str) -> Option<String> {
    let sent = sent(&json!({ "properties": { "a": property } }), &format!(r#"{{"a":{written}}}"#)).ok()?;
    Some(sent[r#"{"a":"#.len()..sent.len() - 1].to_owned())
}

fn of(kind: &str) -> Value {
    json!({ "type": kind })
}

fn list_of(kind: &str) -> Value {
    json!({ "type": "array", "items": of(kind) })
}

#[test]
fn a_value_with_one_other_reading_is_converted() {
    for (property, written, expected) in [
        (of("integer"), r#""3""#, "3"),
        (of("integer"), r#""12345678901234567891""#, "12345678901234567891"),
        (of("number"), r#""0.10000000000000000001""#, "0.10000000000000000001"),
        (of("boolean"), r#""False""#, "false"),
        (of("string"), "12345678901234567891", r#""12345678901234567891""#),
        (list_of("integer"), r#""[1, \"2\"]""#, "[1,2]"),
        (json!({ "type": "object", "additionalProperties": of("integer") }), r#""{\"n\":\"1\"}""#, r#"{"n":1}"#),
        (json!({ "type": ["integer", "null"] }), r#""null""#, "null"),
        (json!({ "enum": [1, 2] }), r#""2""#, "2"),
        (json!({ "anyOf": [{ "const": "all" }, of("integer")] }), r#""2""#, "2"),
        (json!({ "anyOf": [list_of("integer"), of("null")] }), r#"["2"]"#, "[2]"),
    ] {
        assert_eq!(one(&property, written).as_deref(), Some(expected), "{written} for {property}");
    }
}

#[test]
fn a_value_that_would_need_a_guess_is_refused() {
    for (property, written) in [
        (of("integer"), r#""""#),
        (of("integer"), "1.5"),
        (of("integer"), r#""0755""#),
        (of("integer"), "true"),
        (of("number"), r#""1,5""#),
        (of("boolean"), "0"),
        (of("boolean"), r#""no""#),
        (of("string"), "1.10"),
        (of("string"), r#"{"a":1}"#),
        (list_of("string"), r#""a, b""#),
        (list_of("string"), r#""[\"a\"""#),
        (list_of("string"), "[null]"),
    ] {
        assert_eq!(one(&property, written), None, "{written} for {property}");
    }
}

#[test]
fn a_value_that_the_schema_takes_or_the_server_must_judge_stays() {
    let either = json!({ "anyOf": [list_of("integer"), list_of("string")] });
    let unclear =
        json!({ "anyOf": [{ "properties": { "x": of("integer") } }, { "properties": { "y": of("integer") } }] });
    for (property, written) in [
        (of("string"), r#""{\"a\":1}""#),
        (json!({ "type": ["integer", "string"] }), r#""7""#),
        (json!({}), r#""true""#),
        (either, r#"["7"]"#),
        (unclear, r#"{"x":"1","y":"2"}"#),
        (json!({ "type": "string", "enum": ["a"] }), r#""b""#),
        (json!({ "type": "string", "nullable": true }), "null"),
    ] {
        assert_eq!(one(&property, written).as_deref(), Some(written), "{property}");
    }
}

#[test]
fn a_refusal_names_the_value_and_what_to_write() {
    let schema = json!({ "properties": { "rows": { "items": { "properties": { "id": of("integer") } } } } });
    assert_eq!(
        sent(&schema, r#"{"rows":[{"id":1},{"id":""}]}"#).unwrap_err(),
        r#"rows.1.id must be an integer, not ""; leave it out if it has no value. Nothing was called."#
    );
}

#[test]
fn a_null_means_leave_out_and_only_a_required_parameter_gets_its_default() {
    let five = json!({ "type": "integer", "default": 5 });
    let inner = json!({ "properties": { "needed": five, "optional": five }, "required": ["needed"] });
    for written in ["{}", r#"{"needed":null,"optional":null}"#] {
        assert_eq!(one(&inner, written).unwrap(), r#"{"needed":5}"#);
    }
    let unusable = json!({ "properties": { "s": { "type": "string", "default": null } }, "required": ["s"] });
    assert_eq!(one(&unusable, "{}").unwrap(), "{}");
    assert_eq!(one(&unusable, r#"{"s":null}"#), None);
}

#[test]
fn either_name_reaches_the_server_as_its_own_and_a_records_keys_stay() {
    let stage = json!({ "properties": { "$limit": of("integer") } });
    let schema =
        json!({ "properties": { "stages": { "items": { "anyOf": [stage, of("null")] } }, "free": of("object") } });
    assert_eq!(
        sent(&schema, r#"{"stages":[{"limit":1},{"$limit":"2"}],"free":{"limit":3,"$limit":4}}"#).unwrap(),
        r#"{"stages":[{"$limit":1},{"$limit":2}],"free":{"limit":3,"$limit":4}}"#
    );
    assert!(sent(&stage, r#"{"limit":1,"$limit":2}"#).unwrap_err().starts_with("limit and $limit are one parameter"));
}

#[test]
fn property_settling_twice_changes_nothing_and_what_fits_is_kept() {
    let parameters = parameters(&json!({ "required": ["d"], "properties": {
        "n": of("integer"), "s": of("string"), "d": { "default": 1 }, "l": list_of("boolean"),
        "u": { "anyOf": [{ "properties": { "x": of("number") }, "type": "object" }, list_of("string"), of("null")] },
    } }));
    let samples =
        [r#"{"n":"3","s":7,"l":"[\"true\"]","u":{"x":"1.5"}}"#, r#"{"n":3,"s":"7","d":null,"l":[true],"u":["1"]}"#];
    mutate::check(&samples, |bytes, _| {
        let Ok(written) = parse(&String::from_utf8_lossy(bytes)) else { return };
        let Ok(settled) = parameters.settle(written.clone()) else { return };
        let written = Value::from(written);
        assert!(settled == written || !fit::fits(&written, &parameters.schema));
        assert_eq!(parameters.settle(settled.as_object().unwrap().clone()), Ok(settled));
    });
}

fn typed_with(words: &[&str], options: &[(&str, Option<&str>)]) -> Result<Value, String> {
    let parameters = parameters(&json!({ "required": ["url"], "additionalProperties": false, "properties": {
        "teamId": of("string"), "url": of("string"), "n": of("integer"), "tags": list_of("string"),
        "ids": list_of("integer"), "force": of("boolean"), "f[x]": { "type": ["integer", "string"] },
        "timeout": of("integer"), "output": { "enum": ["1", "file"] },
    } }));
    let option =
        |(name, value): &(&str, Option<&str>)| ShellOption { name: (*name).into(), value: value.map(Into::into) };
    let line = CommandLine {
        words: words.iter().map(ToString::to_string).collect(),
        options: options.iter().map(option).collect(),
        guessing: Guessing::Json,
    };
    let mut settled = parameters.settle(read_words(&line, &parameters, Default::default())?)?;
    parameters.restore_names(&mut settled);
    Ok(settled)
}

fn typed(words: &[&str]) -> Result<Value, String> {
    typed_with(words, &[])
}

#[test]
fn the_schema_decides_which_words_are_text() {
    let words =
        ["--team-id", "007", "n:7", "tags=a", "tags=b", "ids=1,2", "--force", "https://a.example/?x=1", "output=1"];
    let expected = json!({
        "teamId": "007", "n": 7, "tags": ["a", "b"], "ids": [1, 2], "force": true, "url": "https://a.example/?x=1", "output": "1",
    });
    assert_eq!(typed(&words), Ok(expected));
    assert_eq!(typed(&["f[x]=7", "--force", "false"]), Ok(json!({ "f[x]": "7", "force": false })));
    assert_eq!(typed(&["f[x]:=7", "n"]), Ok(json!({ "f[x]": 7, "url": "n" })));
}

#[test]
fn call_syntax_takes_named_and_positional_literals() {
    assert_eq!(
        typed(&["('a, b', tags: ['x', \"y\"], n: 12345678901234567891,)"]).unwrap().to_string(),
        r#"{"tags":["x","y"],"n":12345678901234567891,"url":"a, b"}"#
    );
}

#[test]
fn words_that_could_mean_two_things_are_refused() {
    for (words, cause) in [
        (&["tasg=a"][..], "the tool has no parameter tasg; did you mean tags?"),
        (&["n=1", "n=2"], "n is given twice"),
        (&["tags=Hello, world"], "tags: a comma may"),
        (&["tags=[a"], "tags: write the list as JSON"),
        (&["n="], "n must be an integer"),
    ] {
        assert!(typed(words).unwrap_err().starts_with(cause), "{words:?}");
    }
}

#[test]
fn an_option_of_the_command_is_refused_where_the_tool_could_take_it() {
    assert!(
        typed_with(&[], &[("timeout", Some("5"))]).unwrap_err().starts_with("--timeout is an option of pi-mcp and")
    );
    assert_eq!(typed_with(&["timeout=1"], &[("timeout", Some("5"))]), Ok(json!({ "timeout": 1 })));
    assert_eq!(typed_with(&[], &[("output", Some("json")), ("trace", None)]), Ok(json!({})));
}
