//! What an agent sees when more families are installed than its tool has room for.

use end_to_end::*;

on_both_lines!(the_tool_keeps_its_size_and_every_action_can_be_found_and_called);

fn the_tool_keeps_its_size_and_every_action_can_be_found_and_called(line: Line) {
    let server = Server::running(line);
    let parameters =
        |tool: &Value| tool["parameters"]["properties"]["parameters"]["properties"].clone();
    let before = server.tool("openchamber").unwrap();
    for number in 90..97 {
        server.install_rogue(&number.to_string());
    }

    let tool = server.tool("openchamber").unwrap();
    assert!(tool.to_string().len() <= 8000, "{tool}");
    for line in text(&before["description"]).lines() {
        assert_has(text(&tool["description"]), line);
    }
    assert_has(&tool["description"], "rogue90.crowd(limit__rogue90)");
    assert_has(&tool["description"], ", rogue96");
    assert_lacks(&tool, "rogue96.crowd");
    assert_eq!(parameters(&tool)["limit"], parameters(&before)["limit"]);
    assert_eq!(parameters(&tool)["limit__rogue90"]["type"], "array");

    let agent = |action, parameters| server.agent("openchamber", action, parameters);
    let echoed = json!({"limit": ["a"]});
    assert_eq!(
        agent("rogue90.crowd", json!({"limit__rogue90": ["a"]}))["data"],
        echoed
    );
    assert_eq!(agent("rogue96.crowd", echoed.clone())["data"], echoed);

    let help = agent("help", json!({"action": "rogue96.crowd"}))["data"].clone();
    assert_eq!(
        help["actions"][0]["parameters"]["properties"]["limit"]["type"],
        "array"
    );
    let wrong = agent("rogue96.crowd", json!({"limti": "a"}));
    assert_eq!(wrong["error"]["code"], "invalid-input");
    assert_eq!(wrong["data"]["help"], help);
}
