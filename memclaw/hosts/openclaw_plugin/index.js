// Hands OpenClaw's events to `memclaw hook openclaw`, which makes every decision.
import { spawn } from "node:child_process";

const PROMPT_HOOK = "before_prompt_build";
const HOOKS = [PROMPT_HOOK, "agent_end", "before_compaction", "before_reset", "session_end"];
const CONTEXT_KEYS = ["prependContext", "prependSystemContext"];
const DEFAULT_TIMEOUT_MS = 5000;
const MAX_MESSAGES = 200;
const MAX_PROMPT_MESSAGES = 60;
const PATH_KEYS = ["path", "file_path"];
const MAX_REPLY_CHARACTERS = 1 << 20;
// MemoryClaw's names, each with the words that it stands for after /mclaw.
const COMMANDS = [
  ["mclaw", "", "Search, list or delete memories"],
  ["mclaw_forget", "delete", "Move a memory to the archive"],
  ["mclaw_consolidate", "consolidate", "Turn logs into episodes and facts now"],
];
const COMMAND_CONTEXT_KEYS = ["agentId", "sessionKey", "channel", "channelId"];
const COMMAND_TIMEOUT_MS = 60 * 60_000;
const RETRY_MINUTES = 60;
// setTimeout fires at once beyond this.
const MAX_DELAY_MS = 2 ** 31 - 1;

export default {
  id: "memclaw",
  name: "memclaw",
  description: "Recalls from, and logs to, a memclaw store",
  register(api) {
    const { command = ["memclaw"], timeoutMs = DEFAULT_TIMEOUT_MS } = api.pluginConfig ?? {};
    const ask = async (request) => {
      const input = JSON.stringify(request);
      const { status, output } = await run([...command, "hook", "openclaw"], { input, timeoutMs });
      if (status !== 0) throw failure(command[0], `ended with ${status}`);
      return JSON.parse(output.trim() || "{}");
    };
    const execute = (words, signal) =>
      run([...command, ...words], { timeoutMs: COMMAND_TIMEOUT_MS, signal });
    for (const hook of HOOKS) {
      api.on(hook, async (event, ctx) => {
        try {
          const reply = await ask({ hook, event: slimEvent(hook, event), ctx: serializable(ctx) });
          return hook === PROMPT_HOOK ? contextOf(reply, api.logger) : undefined;
        } catch (error) {
          api.logger?.warn?.(`memclaw: ${hook} was skipped: ${error?.message}`);
          return undefined;
        }
      });
    }
    for (const [name, words, description] of COMMANDS) {
      const handler = async (ctx) => ({ text: await answer(words, ctx, ask, execute) });
      api.registerCommand?.({ name, description, acceptsArgs: true, handler });
    }
    if (api.pluginConfig?.consolidate !== false) {
      api.registerService?.(consolidationTimer(ask, execute, api.logger));
    }
  },
};

async function answer(words, context, ask, execute) {
  try {
    const ctx = Object.fromEntries(COMMAND_CONTEXT_KEYS.map((key) => [key, context[key]]));
    const event = { text: `${words} ${context.args ?? ""}` };
    const reply = await ask({ hook: "command", event, ctx });
    if (!reply.arguments) return reply.text ?? "memclaw gave no answer. Run `memclaw doctor`.";
    const { output, errors } = await execute(reply.arguments);
    return quoted(`${output}${errors}`.trim() || "Done.");
  } catch (error) {
    return `memclaw: ${error?.message}`;
  }
}

// In a code block, the chat shows a memory's markup instead of following it.
function quoted(text) {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text}\n${fence}`;
}

// Runs at the start and then after each interval, which is read anew from config.yaml each time.
function consolidationTimer(ask, execute, logger) {
  let timer, stopping;
  const tick = async (signal) => {
    let minutes = RETRY_MINUTES;
    try {
      minutes = (await ask({ hook: "timer" })).minutes ?? minutes;
      const { status, errors } = await execute(["consolidate"], signal);
      if (status !== 0) throw new Error(errors.trim() || `it ended with ${status}`);
    } catch (error) {
      if (!signal.aborted) logger?.warn?.(`memclaw: consolidation failed: ${error?.message}`);
    }
    if (signal.aborted) return;
    timer = setTimeout(tick, Math.min(minutes * 60_000, MAX_DELAY_MS), signal).unref();
  };
  return {
    id: "memclaw-consolidation",
    start() {
      stopping = new AbortController();
      tick(stopping.signal);
    },
    stop() {
      stopping?.abort();
      clearTimeout(timer);
    },
  };
}

function run([program, ...words], { input = "", timeoutMs, signal }) {
  return new Promise((resolve, reject) => {
    const child = spawn(program, words, { windowsHide: true, signal });
    const timer = setTimeout(() => fail(`gave no answer within ${timeoutMs} ms`), timeoutMs);
    const fail = (cause) => {
      clearTimeout(timer);
      if (child.pid) child.kill("SIGKILL");
      for (const stream of child.stdio ?? []) stream?.destroy();
      reject(failure(program, cause));
    };
    const printed = { output: "", errors: "" };
    child.on("error", (error) => fail(`cannot be started (${error.code})`));
    child.on("close", (status, killedBy) => {
      clearTimeout(timer);
      resolve({ status: status ?? killedBy, ...printed });
    });
    for (const [name, stream] of [["output", child.stdout], ["errors", child.stderr]]) {
      stream.on("error", (error) => fail(`cannot be read (${error.code})`));
      stream.setEncoding("utf8").on("data", (text) => {
        printed[name] += text;
        if (printed[name].length > MAX_REPLY_CHARACTERS) fail("printed too much");
      });
    }
    // A child that exits before reading breaks the pipe; unhandled, that would end the Gateway.
    child.stdin.on("error", () => {});
    child.stdin.end(input);
  });
}

function failure(program, cause) {
  return new Error(`${program} ${cause}. Run \`memclaw doctor\`, or install again.`);
}

function contextOf(reply, logger) {
  if (typeof reply.warning === "string") logger?.warn?.(`memclaw: ${reply.warning}`);
  const keys = CONTEXT_KEYS.filter((key) => typeof reply[key] === "string" && reply[key]);
  return keys.length ? Object.fromEntries(keys.map((key) => [key, reply[key]])) : undefined;
}

function slimEvent(hook, event) {
  const { messages, ...rest } = event ?? {};
  if (!Array.isArray(messages)) return serializable(rest);
  const spoken = messages.filter((message) => ["user", "assistant"].includes(message?.role));
  const most = hook === PROMPT_HOOK ? MAX_PROMPT_MESSAGES : MAX_MESSAGES;
  // A long run has more steps than that, and its prompt must not fall away.
  const prompt = hook === PROMPT_HOOK ? -1 : spoken.findLastIndex(({ role }) => role === "user");
  const start = Math.min(Math.max(0, spoken.length - most), prompt < 0 ? Infinity : prompt);
  return { ...serializable(rest), messages: spoken.slice(start).map(slimMessage) };
}

function slimMessage({ content, ...rest }) {
  const slim = Array.isArray(content) ? content.flatMap(slimBlock) : content;
  return serializable({ ...rest, content: slim });
}

function slimBlock(block) {
  if (block?.type === "text") return [{ type: "text", text: block.text }];
  if (block?.type !== "toolCall") return [];
  const path = PATH_KEYS.map((key) => block.arguments?.[key]).find((it) => typeof it === "string");
  return [{ type: "toolCall", name: block.name, arguments: path && { path } }];
}

// The host may attach live objects, and one of them must not cost the whole event.
function serializable(object) {
  const entries = Object.entries(object ?? {}).filter(([, value]) => {
    try {
      return JSON.stringify(value) !== undefined;
    } catch {
      return false;
    }
  });
  return Object.fromEntries(entries);
}
