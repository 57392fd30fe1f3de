// The panel's screen for one server's confinement: its level, and the answers that the user has given it.
import type { Decided, ServerRow } from "./protocol.ts";
import type { Session } from "./session.ts";
import { List, type Paint, type View } from "./views.ts";

type Level = [name: NonNullable<ServerRow["sandbox"]>, meaning: string];

const LEVELS: Level[] = [
  ["Strict", "reads the project and the system, writes its own folder, and asks for the rest"],
  ["Default", "asks before it reads credentials or changes what runs later"],
  ["Off", "can do all that you can"],
];

/** `current` gives the server's row as it is now. */
export async function confinementView(session: Session, paint: Paint, current: () => ServerRow): Promise<View> {
  const { theme } = paint;
  const { name } = current();
  const load = (): Promise<Decided[]> => session.request("Answers", name);
  let answers = await load();
  async function change(work: Promise<string>): Promise<string> {
    const done = await work;
    answers = await load();
    return done;
  }
  const words = (item: Level | Decided): string => ("text" in item ? item.text : item.join(" "));
  return new List<Level | Decided>(paint, {
    title: () => `Confinement of ${name}`,
    items: () => [...LEVELS, ...answers],
    selected: LEVELS.filter(([level]) => level === current().sandbox).map(words)[0],
    name: words,
    words,
    cells: (item) =>
      "text" in item
        ? [theme.fg("muted", "  answer"), item.text]
        : [`${item[0] === current().sandbox ? "✓" : " "} ${item[0].toLowerCase()}`, theme.fg("dim", item[1])],
    details: () => [],
    bindings: (item) =>
      "text" in item
        ? [["enter", "revoke", () => change(session.request("Revoke", [name, item.target]))]]
        : [["enter", "save", () => change(session.set(current(), "sandbox", item[0].toLowerCase()))]],
  });
}
