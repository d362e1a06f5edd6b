// The server renders every page. This script fetches pages with the token, refreshes them, and sends forms to the API.

const pollEvery = 2500;
const refreshGap = 200;
// A button that has just appeared or moved ignores clicks for this long, since they were meant for what was there before.
const settleTime = 500;
const maxDraft = 200_000;

// The policy passes HTML through, since the script parses only what our own server has rendered.
const trust = globalThis.trustedTypes?.createPolicy("page", { createHTML: (html) => html }) ?? { createHTML: (html) => html };

const byID = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let visit = new AbortController(); // aborted when the page is left or hidden
let shown = location.pathname + location.search;
let draft = ""; // the reply that the model is streaming
let movedAt = -Infinity; // when the answer buttons last moved

function fetchWithToken(url, options = {}) {
  const token = localStorage.getItem("token");
  return fetch(url, { ...options, headers: { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) } });
}

async function load(url, options) {
  const response = await fetchWithToken(url, options);
  const fetched = new DOMParser().parseFromString(trust.createHTML(await response.text()), "text/html");
  const page = fetched.getElementById("page");
  if (!page) throw new Error(`the server answered ${response.status}`);
  return { page, title: fetched.title, url: response.url };
}

function toast(message, lasts = 8000) {
  const box = byID("toast");
  box.textContent = message;
  box.hidden = !message;
  clearTimeout(box.timer);
  box.timer = setTimeout(() => (box.hidden = true), lasts);
}

// Navigation.

async function navigate(target, { record = "pushState", ...options } = {}) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  document.body.setAttribute("aria-busy", "true");
  try {
    const { page, title, url } = await load(target, { ...options, signal });
    const place = new URL(url + new URL(target, location).hash);
    if (record === "pushState") history.replaceState({ top: scrollY }, "");
    history[record](record === "pushState" ? null : history.state, "", place);
    shown = place.pathname + place.search;
    document.title = title;
    draft = "";
    byID("page").replaceWith(page);
    movedAt = performance.now();
    restoreTyped();
    scrollToTarget(place.hash, options.method);
  } catch (error) {
    if (!signal.aborted) toast(`The page cannot be fetched: ${error.message}`);
  }
  if (signal.aborted) return;
  document.body.removeAttribute("aria-busy");
  follow(signal);
}

// scrollToTarget restores the scroll position, or goes to the link's anchor or to the result of a form.
function scrollToTarget(hash, posted) {
  const target = byID(hash.slice(1));
  target?.classList.add("target");
  if (history.state) scrollTo(0, history.state.top);
  else if (target) target.scrollIntoView();
  else if (posted) byID("result")?.scrollIntoView({ block: "nearest" });
  else scrollTo(0, 0);
  document.querySelector("[autofocus]")?.focus();
}

// The text in a box is kept when the person goes to another page, or signs in again.
const typed = new Map();
const keyOf = (box) => `${shown} ${box.form.id} ${box.name}`;
const isEdited = (form) => [...form.querySelectorAll("textarea")].some((box) => box.value !== box.defaultValue);

function restoreTyped() {
  for (const box of document.querySelectorAll("form:not([data-pinned]) textarea")) box.value = typed.get(keyOf(box)) ?? box.value;
}

addEventListener("input", ({ target }) => {
  if (target.tagName !== "TEXTAREA") return;
  typed.set(keyOf(target), target.value);
  // Once the arguments are edited, disable the buttons that would approve them as the model wrote them.
  for (const button of target.closest(".question")?.querySelectorAll("[data-as-asked]") ?? []) button.disabled = isEdited(target.form);
});

// Live updates.

function follow(signal) {
  const { live, events } = byID("page").dataset;
  // A hidden tab opens no stream, since a browser allows only six connections to a server for all its tabs.
  if (live === undefined || document.hidden) return;
  const wake = new EventTarget();
  keepFresh(signal, wake);
  if (events) listen(events, signal, wake);
}

async function keepFresh(signal, wake) {
  let stale = false;
  wake.addEventListener("event", () => (stale = true));
  for (let since = Date.now(); !signal.aborted; await sleep(refreshGap)) {
    if (stale || Date.now() - since > pollEvery) {
      stale = false;
      await refresh(signal);
      since = Date.now();
    }
  }
}

let refreshes = 0;

async function refresh(signal) {
  const mine = ++refreshes;
  try {
    const { page } = await load(shown, { signal });
    if (mine !== refreshes) return; // A later refresh has newer data.
    const before = placesOfButtons();
    const atEnd = scrollY > 0 && innerHeight + scrollY > document.body.scrollHeight - 40;
    morph(byID("page"), page);
    showDraft();
    if (atEnd && byID("page").dataset.events) scrollTo(0, document.body.scrollHeight);
    if ([...placesOfButtons()].some(([form, place]) => before.get(form) !== place)) movedAt = performance.now();
    document.body.classList.remove("offline");
  } catch {
    if (!signal.aborted) document.body.classList.add("offline");
  }
}

const seenAt = (form) => form.closest(".question").dataset.seen;

// A new message from the user counts as a move, even if scrolling has kept the buttons where they were.
function placesOfButtons() {
  const placeOf = (form) => `${Math.round(form.getBoundingClientRect().top)} ${seenAt(form)}`;
  return new Map([...document.querySelectorAll(".question .answers")].map((form) => [form, placeOf(form)]));
}

// morph updates node to match fresh. It changes only what differs, so whatever is typed, ticked, opened or selected
// stays. An element with an id is matched only with the element of the same id.
function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.id === "draft" || node.isEqualNode(fresh)) return;
  if (node.hasAttribute("data-pinned") && isEdited(node)) return; // An edited form keeps the version that it began from.
  if (node.classList.contains("target")) fresh.classList.add("target");
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (["open", "inert", "disabled"].includes(name) || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const kept = new Map([...node.children].filter((child) => child.id).map((child) => [child.id, child]));
  for (const [id, child] of kept) if (!wanted.has(id)) child.remove();
  let at = node.firstChild;
  for (const child of [...fresh.childNodes]) {
    const match = child.id ? kept.get(child.id) : at && !at.id && at.nodeName === child.nodeName && at;
    if (child.id && match) while (at && at !== match && !at.id) at = drop(at);
    if (match && match === at) at = at.nextSibling;
    else node.insertBefore(match || child, at);
    if (match) morph(match, child);
  }
  while (at) at = drop(at);
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

// listen reads server-sent events by hand, since an EventSource cannot send a token.
async function listen(url, signal, wake) {
  for (let last = ""; !signal.aborted; await sleep(1000)) {
    try {
      const response = await fetchWithToken(url, { signal, headers: last ? { "Last-Event-ID": last } : {} });
      if (!response.ok) continue;
      draft = "";
      for await (const { id, event, data } of messages(response.body)) {
        if (event === "delta") appendDraft(JSON.parse(data));
        if (!id) continue;
        last = id;
        if (JSON.parse(data).kind === "model_asked") draft = "";
        wake.dispatchEvent(new Event("event"));
      }
    } catch {
      // The loop reconnects, and the next refresh shows whether the server has gone.
    }
  }
}

async function* messages(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const whole = (rest + chunk.value).split("\n\n");
    rest = whole.pop();
    for (const message of whole) yield Object.fromEntries(message.split("\n").map((line) => line.split(/: (.*)/s, 2)));
  }
}

function appendDraft({ text, reasoning }) {
  if (!reasoning) draft = (draft + text.replace(/\p{Bidi_Control}/gu, "\ufffd")).slice(-maxDraft);
  showDraft();
}

function showDraft() {
  const box = byID("draft");
  if (box) box.textContent = draft;
}

// Sending actions to the API.

// bodyOf builds the request's JSON. Fields that hold JSON go in as they were typed, since parsing would round a long number.
function bodyOf(form, submitter, action) {
  const members = [...new FormData(form, submitter)].map(([name, value]) => {
    const isJSON = "json" in (submitter?.name === name ? submitter : form.elements[name]).dataset;
    if (isJSON) JSON.parse(value);
    return `${JSON.stringify(name)}:${isJSON ? value : JSON.stringify(value)}`;
  });
  if (action.endsWith("/approve")) members.push(`"seen":${seenAt(form)}`);
  return `{${members.join(",")}}`;
}

async function act(form, submitter) {
  if (form.inert || (submitter?.dataset.confirm && !confirm(submitter.dataset.confirm))) return;
  if (form.closest(".question") && performance.now() - movedAt < settleTime) {
    return toast("The calls have just moved. Look again before you answer.");
  }
  try {
    const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
    const body = bodyOf(form, submitter, action);
    // The same body keeps its idempotency key, so it is safe to send it again after a response was lost.
    if (form.sent?.body !== body) form.sent = { body, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    form.inert = true;
    const response = await fetchWithToken(action, {
      method: "POST",
      headers: { "Content-Type": "application/json", "Idempotency-Key": form.sent.key },
      body,
    });
    const answer = await response.json();
    if (answer.error?.code === "new_message") await refresh(visit.signal);
    if (!response.ok) throw new Error(answer.error.message);
    toast("");
    form.sent = null;
    form.reset();
    for (const box of form.querySelectorAll("textarea")) typed.delete(keyOf(box));
    form.closest("details")?.removeAttribute("open");
    if ("opens" in form.dataset) await navigate(`/sessions/${encodeURIComponent(answer.id)}`);
    else await refresh(visit.signal);
  } catch (error) {
    toast(error instanceof TypeError ? "The server did not answer, so it may or may not have the request. It is safe to send again." : error.message);
  }
  form.inert = false;
}

async function signIn(token) {
  localStorage.setItem("token", token);
  await navigate(location.href, { record: "replaceState" });
  if ("locked" in byID("page").dataset) toast("That token is not this server's.");
}

addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  event.preventDefault();
  const fields = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ""));
  if (form.id === "sign-in") signIn(fields.get("token").trim());
  else if ("api" in form.dataset) act(form, submitter);
  else if (form.method === "post") navigate(form.getAttribute("action"), { method: "POST", body: fields });
  else navigate(`${form.getAttribute("action")}?${fields}`);
});

addEventListener("click", (event) => {
  if (event.target.id === "sign-out") {
    localStorage.removeItem("token");
    return navigate("/");
  }
  for (const menu of document.querySelectorAll(".menu[open]")) if (!menu.contains(event.target)) menu.open = false;
  const href = event.target.closest("a")?.getAttribute("href");
  if (!href || event.button !== 0 || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(href);
});

addEventListener("change", ({ target }) => "submits" in target.dataset && target.form.requestSubmit());

addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target.tagName === "TEXTAREA") target.form.requestSubmit();
});

addEventListener("popstate", begin);

document.addEventListener("visibilitychange", () => {
  if (document.body.hasAttribute("aria-busy")) return;
  visit.abort();
  const { signal } = (visit = new AbortController());
  if (!document.hidden && "live" in byID("page").dataset) refresh(signal).then(() => follow(signal));
});

// begin starts the page. A link has its token after the #, which a browser never sends to a server.
function begin(event) {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    history.replaceState(null, "", location.pathname + location.search);
    signIn(token);
  } else if (event || ("locked" in byID("page").dataset && localStorage.getItem("token"))) {
    navigate(location.href, { record: "replaceState" });
  } else {
    follow(visit.signal);
  }
}

history.scrollRestoration = "manual";
begin();
