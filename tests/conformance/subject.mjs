// The spec of a scripted server with the tools, prompts and resources that the suite's server scenarios call for.
import { PNG } from "../support/expect.mjs";
import { object, say, string } from "../support/mcp.mjs";
import { sleep } from "../support/waiting.mjs";

const META = "io.modelcontextprotocol/";
const text = (text) => ({ type: "text", text });
const image = { type: "image", mimeType: "image/png", data: PNG };
const embedded = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Embedded" } });
const giving = (...content) => ({ run: () => ({ content }) });
const fromUser = (...contents) => ({ messages: contents.map((content) => ({ role: "user", content })) });
const invalid = (message, data) => ({ code: -32602, message, data });

const form = (properties) => ({
  method: "elicitation/create",
  params: { message: "Fill this in", requestedSchema: object(properties) },
});
const sampling = {
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: text("Say something") }], maxTokens: 100 },
};
const roots = { method: "roots/list", params: {} };
const titled = ["value1", "value2", "value3"].map((value) => ({ const: value, title: `The ${value}` }));
const untitled = { type: "string", enum: ["option1", "option2", "option3"] };

/** An input-required result until the request has the state and all the responses, and then `undefined`. */
function lacking({ params }, inputRequests, requestState) {
  if (requestState && params.requestState && params.requestState !== requestState) throw invalid("Not our state");
  const isAnswered = Object.keys(inputRequests).every((key) => params.inputResponses?.[key]?.constructor === Object);
  return isAnswered ? undefined : { resultType: "input_required", inputRequests, requestState };
}

/** A tool that wants these answers first, and asks in its era's way. */
const asking = (questions, state, inputSchema = object({})) => ({
  inputSchema,
  async run(_args, peer, request) {
    if (request.params._meta?.[`${META}protocolVersion`]) {
      const done = say(`state-ok ${JSON.stringify(request.params.inputResponses)}`);
      return lacking(request, questions, state) ?? done;
    }
    const answers = await Promise.all(Object.values(questions).map(({ method, params }) => peer.ask(method, params)));
    return say(JSON.stringify(answers));
  },
});

const inSteps = (notify) => ({
  async run(_args, peer, { params }) {
    for (const step of [0, 50, 100]) {
      notify(peer, step, params._meta);
      await sleep(50);
    }
    return say("Done");
  },
});
const logging = inSteps((peer, step) => peer.notify("notifications/message", { level: "info", data: `At ${step}` }));
const capabilitiesOf = ({ params }) => params._meta[`${META}clientCapabilities`];

const tools = () => ({
  test_simple_text: giving(text("Plain text")),
  test_image_content: giving(image),
  test_audio_content: giving({ type: "audio", mimeType: "audio/wav", data: "UklGRg==" }),
  test_embedded_resource: giving(embedded("test://embedded-resource")),
  test_multiple_content_types: giving(text("Three kinds"), image, embedded("test://mixed-content-resource")),
  test_error_handling: { run: () => ({ ...say("It failed"), isError: true }) },
  test_tool_with_logging: logging,
  test_logging_tool: logging,
  test_tool_with_progress: inSteps((peer, progress, { progressToken }) =>
    peer.notify("notifications/progress", { progressToken, progress, total: 100 }),
  ),
  test_sampling: asking({ sampling }, undefined, object({ prompt: string })),
  test_elicitation: asking({ who: form({ username: string, email: string }) }, undefined, object({ message: string })),
  test_elicitation_sep1034_defaults: asking({
    defaults: form({
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  }),
  test_elicitation_sep1330_enums: asking({
    enums: form({
      untitledSingle: untitled,
      titledSingle: { type: "string", oneOf: titled },
      legacyEnum: { type: "string", enum: ["opt1", "opt2", "opt3"], enumNames: ["One", "Two", "Three"] },
      untitledMulti: { type: "array", items: untitled },
      titledMulti: { type: "array", items: { anyOf: titled } },
    }),
  }),
  test_streaming_elicitation: asking({ name: form({ name: string }) }),
  test_input_required_result_elicitation: asking({ user_name: form({ name: string }) }),
  test_input_required_result_sampling: asking({ capital_question: sampling }),
  test_input_required_result_list_roots: asking({ client_roots: roots }),
  test_input_required_result_request_state: asking({ confirm: form({ ok: { type: "boolean" } }) }, "kept"),
  test_input_required_result_tampered_state: asking({ confirm: form({ ok: { type: "boolean" } }) }, "signed"),
  test_input_required_result_multiple_inputs: asking(
    { user_name: form({ name: string }), greeting: sampling, client_roots: roots },
    "three",
  ),
  test_input_required_result_multi_round: {
    run(_args, _peer, { params }) {
      const ask = (step) => ({
        resultType: "input_required",
        inputRequests: { [step]: form({ name: string }) },
        requestState: step,
      });
      return params.requestState === "step2" ? say("Done") : ask(params.requestState ? "step2" : "step1");
    },
  },
  test_input_required_result_capabilities: {
    run: (_args, _peer, request) =>
      lacking(request, capabilitiesOf(request).elicitation ? { name: form({ name: string }) } : { sampling }),
  },
  test_missing_capability: {
    run(_args, _peer, request) {
      const data = { requiredCapabilities: { sampling: {} } };
      if (!capabilitiesOf(request).sampling) throw { code: -32021, message: "Sampling is needed", data };
    },
  },
});

const prompts = () => ({
  test_simple_prompt: () => fromUser(text("A prompt")),
  test_prompt_with_arguments: ({ arg1, arg2 }) => fromUser(text(`${arg1} and ${arg2}`)),
  test_prompt_with_embedded_resource: ({ resourceUri }) => fromUser(embedded(resourceUri), text("Use it")),
  test_prompt_with_image: () => fromUser(image, text("Look at it")),
  test_input_required_result_prompt: (_args, request) =>
    lacking(request, { user_context: form({ context: string }) }) ?? fromUser(text("With context")),
});

const RESOURCES = {
  "test://static-text": { mimeType: "text/plain", text: "Static text" },
  "test://static-binary": { mimeType: "image/png", blob: PNG },
  "test://watched-resource": { mimeType: "text/plain", text: "Watched" },
};

function read({ uri }) {
  const id = uri.match(/^test:\/\/template\/(.+)\/data$/)?.[1];
  const contents = id ? { mimeType: "application/json", text: JSON.stringify({ id }) } : RESOURCES[uri];
  if (!contents) throw invalid("No such resource", { uri });
  return { contents: [{ uri, ...contents }] };
}

export function subject(revision) {
  const offered = { tools: tools(), prompts: prompts() };
  const growing = (list, item) => ({
    run(_args, peer) {
      offered[list][`added_${Object.keys(offered[list]).length}`] = item;
      peer.notify(`notifications/${list}/list_changed`);
    },
  });
  offered.tools.test_trigger_tool_change = growing("tools", {});
  offered.tools.test_trigger_prompt_change = growing("prompts", offered.prompts.test_simple_prompt);
  const capabilities = {
    tools: { listChanged: true },
    prompts: { listChanged: true },
    resources: { subscribe: true },
    completions: {},
    logging: {},
  };
  const described = (name) => ({ name, description: `About ${name}` });
  const nothing = () => ({});
  const stateless = {
    initialize: () => Promise.reject({ code: -32601, message: "Method not found" }),
    "server/discover": () => ({ supportedVersions: [revision], capabilities }),
  };
  const on = {
    ...(revision >= "2026" && stateless),
    "prompts/list": () => ({ prompts: Object.keys(offered.prompts).map(described) }),
    "prompts/get": (params, _peer, request) => offered.prompts[params.name](params.arguments, request),
    "resources/list": () => ({ resources: Object.keys(RESOURCES).map((uri) => ({ uri, ...described(uri) })) }),
    "resources/templates/list": () => ({
      resourceTemplates: [{ uriTemplate: "test://template/{id}/data", name: "t" }],
    }),
    "resources/read": read,
    "resources/subscribe": nothing,
    "resources/unsubscribe": nothing,
    "logging/setLevel": nothing,
    "completion/complete": () => ({ completion: { values: ["paris"] } }),
  };
  return { tools: offered.tools, capabilities, on };
}
