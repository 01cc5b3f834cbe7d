// Requests to facefold. Whatever goes wrong becomes an error that says what to do.

const GONE = "The server does not answer. Start `facefold serve` again, then try once more.";
const PATIENCE = 20_000; // Milliseconds, for a request that takes a moment.

// A request that the user did not stop fails only if the server has gone.
function gone(signal) {
  signal.throwIfAborted();
  throw new Error(GONE);
}

async function request(path, query, options, signal) {
  const address = `${path}?${new URLSearchParams(query)}`;
  const response = await fetch(address, { signal, ...options }).catch(() => gone(signal));
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  if (typeof detail === "string") throw new Error(detail);
  throw new Error(`The server failed (HTTP ${response.status}). Its terminal shows why.`);
}

async function ask(path, query, options, signal) {
  const limited = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE)]);
  const response = await request(path, query, { ...options, signal: limited }, signal);
  return response.json().catch(() => gone(signal));
}

export async function askModel(signal) {
  const [model, limits] = await Promise.all(
    ["api/model", "page/limits"].map((path) => ask(path, {}, {}, signal)),
  );
  return { ...model, limits, colourOf: (label) => model.colours[model.labels.indexOf(label)] };
}

export const askCamera = (jpeg, query, signal) =>
  ask("page/camera", query, { method: "POST", body: jpeg }, signal);

// The events of serving/showing.py, as they come. A `fault` is thrown.
export async function* fileEvents(file, signal) {
  const options = { method: "POST", body: file };
  const response = await request("page/file", { name: file.name }, options, signal);
  for await (const line of lines(response, signal)) {
    const event = JSON.parse(line);
    if (event.kind === "fault") throw new Error(event.message);
    if (event.kind === "end") return;
    yield event;
  }
  gone(signal);
}

async function* lines(response, signal) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let begun = "";
  while (true) {
    const { done, value } = await reader.read().catch(() => gone(signal));
    if (done) return;
    const pieces = value.split("\n");
    pieces[0] = begun + pieces[0];
    begun = pieces.pop();
    yield* pieces;
  }
}

export function blobOf(base64, type) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Blob([bytes], { type });
}
