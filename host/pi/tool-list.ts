// The panel's screen for one server's tools, each of which can be read and switched on or off.
import { printable } from "./draw.ts";
import type { ServerRow, ToolRow } from "./protocol.ts";
import { messageOf } from "./services.ts";
import type { Session } from "./session.ts";
import { List, Pager, type Paint, type View } from "./views.ts";

const isOn = (tool: ToolRow): boolean => tool.exposure !== "hidden";

/** Opens the screen at once, and resolves when it has the tools. */
export async function showTools(
  session: Session,
  paint: Paint,
  server: ServerRow,
  open: (view: View) => void,
): Promise<void> {
  const { theme } = paint;
  let tools: ToolRow[] = [];
  let empty = "Asking the server…";
  async function toggle(tool: ToolRow): Promise<string> {
    const on = !isOn(tool);
    const done = await session.edit({ SwitchTool: { server: server.name, tool: tool.name, on } });
    tools = await session.request("ListTools", server.name);
    if (on && !tools.some((now) => now.name === tool.name && isOn(now)))
      throw new Error(`${done} But another rule in the config hides ${tool.name} too.`);
    return done;
  }
  const about = (tool: ToolRow): string[] => [
    theme.fg("accent", tool.name) + tool.signature,
    ...printable(tool.description).split("\n"),
  ];
  const whole = (tool: ToolRow): string[] => [
    ...about(tool),
    "",
    ...JSON.stringify(JSON.parse(tool.schema_json), null, 2).split("\n"),
  ];
  open(
    new List<ToolRow>(paint, {
      title: () =>
        `Tools of ${server.name} ${theme.fg("dim", tools.length > 0 ? `${tools.filter(isOn).length} of ${tools.length} on` : "")}`,
      items: () => tools,
      name: (tool) => tool.name,
      words: (tool) => `${tool.name} ${tool.description}`,
      cells: (tool) => [
        isOn(tool) ? `${theme.fg("success", "●")} ${tool.name}` : theme.fg("dim", `○ ${tool.name}`),
        theme.fg("muted", isOn(tool) ? tool.exposure : "off"),
        theme.fg("dim", printable(tool.description.slice(0, 300)).replaceAll("\n", " ")),
      ],
      details: (tool) => (tool ? about(tool) : tools.length > 0 ? [] : empty.split("\n")),
      bindings: (tool) => [
        ["space", isOn(tool) ? "switch off" : "switch on", () => toggle(tool)],
        ["enter", "schema", () => open(new Pager(paint, `${server.name}.${tool.name}`, () => whole(tool)))],
      ],
    }),
  );
  try {
    await session.request("Discover", { Server: server.name });
    tools = await session.request("ListTools", server.name);
    empty = "It has no tools.";
  } catch (error) {
    empty = messageOf(error);
  }
}
