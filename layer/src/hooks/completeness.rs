//! Checks [`HOOKS`] against the Vulkan registry.

use super::HOOKS;
use roxmltree::{Document, Node};
use std::collections::{BTreeMap, BTreeSet};

/// The commands that do work on the GPU or can report a lost device, and have no hook. Each is the start of a name.
const LEFT_OUT: [(&str, &str); 5] = [
    (
        "they run no shader of the application's, and a loss in one is reported as one between two pieces of work",
        "CmdCopy CmdBlit CmdResolve CmdClear CmdFill CmdUpdate CmdDecompress CmdConvert CmdWrite CmdResetQuery CmdRefresh",
    ),
    (
        "they only begin, end or mark something",
        "CmdBeginQuery CmdEndQuery CmdBeginConditional CmdEndConditional CmdBeginCustomResolve CmdNextSubpass \
         CmdSetCheckpoint CmdSetPerformance CmdInitializeGraph",
    ),
    (
        "their queues cannot write a mark",
        "CmdBeginVideo CmdEndVideo CmdControlVideo CmdDecodeVideo CmdEncodeVideo CmdOpticalFlow",
    ),
    ("they have no device", "AcquireWinrtDisplay GetWinrtDisplay"),
    ("`entry` has it, and a new device has no work", "CreateDevice"),
];
/// Hooks of commands that the registry of the tests does not have yet.
const NEWER: [&str; 1] = ["vkCmdDispatchIndirect2KHR"];

fn text_of<'a>(node: Node<'a, '_>, child: &str) -> &'a str {
    node.descendants().find(|it| it.has_tag_name(child)).and_then(|it| it.text()).unwrap()
}

#[test]
#[ignore = "needs the Vulkan registry"]
fn each_command_that_does_work_or_reports_a_loss_is_hooked_or_left_out() {
    let path = std::env::var("CI_TOOLS").expect("source .ci/install")
        + "/vulkan/share/vulkan/registry/vk.xml";
    let text = std::fs::read_to_string(path).unwrap();
    let registry = Document::parse(&text).unwrap();
    let all = registry.root_element().children().find(|it| it.has_tag_name("commands")).unwrap();
    let is_for_vulkan =
        |it: &Node<'_, '_>| it.is_element() && it.attribute("api") != Some("vulkansc");
    let mut commands = BTreeMap::new();
    for command in all.children().filter(is_for_vulkan) {
        match command.attribute("alias") {
            Some(alias) => commands.insert(command.attribute("name").unwrap(), (alias, None)),
            None => {
                commands.insert(text_of(command, "name"), (text_of(command, "name"), Some(command)))
            }
        };
    }
    let definition = |name: &str| commands[commands.get(name)?.0].1;

    let hooked = BTreeMap::from_iter(HOOKS.iter().map(|hook| (hook.name.to_str().unwrap(), hook)));
    let mut unused =
        BTreeSet::from_iter(LEFT_OUT.iter().flat_map(|(_, starts)| starts.split_whitespace()));
    let (starts, mut missing) = (unused.clone(), Vec::new());
    for (name, (original, _)) in commands.iter().filter(|(name, _)| !hooked.contains_key(*name)) {
        let has = |attribute, word| {
            definition(name)
                .and_then(|it| it.attribute(attribute))
                .is_some_and(|it| it.contains(word))
        };
        if has("tasks", "action")
            || has("errorcodes", "DEVICE_LOST")
            || hooked.contains_key(original)
        {
            match starts.iter().find(|start| name[2..].starts_with(**start)) {
                Some(start) => _ = unused.remove(start),
                None => missing.push(*name),
            }
        }
    }
    assert_eq!((missing, unused), Default::default());

    // A hook with too few parameters, or with a number in place of a pointer, would pass garbage on.
    for (name, hook) in hooked {
        let Some(command) = definition(name) else {
            assert!(NEWER.contains(&name), "{name}");
            continue;
        };
        let parameters =
            command.children().filter(|it| it.has_tag_name("param") && is_for_vulkan(it));
        let are_pointers = Vec::from_iter(
            parameters
                .map(|it| it.children().any(|it| it.text().is_some_and(|it| it.contains('*')))),
        );
        let ours = (hook.signature)().split(['(', ')']).nth(1).unwrap().split(", ");
        assert_eq!(Vec::from_iter(ours.map(|it| it.starts_with('*'))), are_pointers, "{name}");
    }
}
