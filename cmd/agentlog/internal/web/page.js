// The server renders every page. This script fetches pages with the token, refreshes them, keeps what a person has typed,
// and sends forms to the API.

const pollEvery = 2500;
const refreshGap = 200;
// A button that has just appeared or moved ignores clicks for this long, since they were meant for what was there before.
const settleTime = 500;
const maxLiveText = 200_000;

// The policy passes HTML through, since the script parses only what our own server has rendered.
const trust = globalThis.trustedTypes?.createPolicy("page", { createHTML: (html) => html }) ?? { createHTML: (html) => html };

const byID = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let visit = new AbortController(); // aborted when the page is left or hidden
let shown = location.pathname + location.search;
let liveText = ""; // the reply that the model is streaming

function fetchWithToken(url, options = {}) {
  const token = localStorage.getItem("token");
  return fetch(url, { ...options, headers: { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) } });
}

async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) yield chunk.value;
}

// loadInParts yields a page each time that the server has streamed more of it, and at last the whole page.
async function* loadInParts(url, options) {
  const response = await fetchWithToken(url, options);
  let html = "";
  const parsed = () => {
    const fetched = new DOMParser().parseFromString(trust.createHTML(html), "text/html");
    const page = fetched.getElementById("page");
    if (!page) throw new Error(`the server answered ${response.status}`);
    return { page, title: fetched.title, url: response.url };
  };
  for await (const chunk of chunksOf(response)) {
    html += chunk;
    if (/<!-{2}more-{2}>$/.test(html.slice(-20))) yield parsed();
  }
  yield parsed();
}

async function load(url, options) {
  let whole;
  for await (const { page } of loadInParts(url, options)) whole = page;
  return whole;
}

// toast shows a message until it is closed, or until the person does something else.
function toast(message) {
  byID("toast").firstChild.textContent = message;
  byID("toast").hidden = !message;
}

// Navigation.

async function navigate(target, { record = "pushState", ...options } = {}) {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  document.body.setAttribute("aria-busy", "true");
  toast("");
  try {
    let first = true;
    for await (const part of loadInParts(target, { ...options, signal })) {
      if (first) arrive(part, new URL(target, location).hash, record, options.method);
      else update(part.page);
      if (!first && scrollY < history.state?.top) scrollTo(0, history.state.top);
      first = false;
    }
  } catch (error) {
    if (!signal.aborted) toast(`The page cannot be fetched: ${error.message}`);
  }
  if (signal.aborted) return;
  document.body.removeAttribute("aria-busy");
  follow(signal);
}

function arrive({ page, title, url }, hash, record, posted) {
  const place = new URL(url + hash);
  if (record === "pushState") history.replaceState({ top: scrollY }, "");
  history[record](record === "pushState" ? null : history.state, "", place);
  shown = place.pathname + place.search;
  document.title = title;
  liveText = "";
  byID("page").replaceWith(page);
  document.body.setAttribute("aria-busy", "false");
  decorate();
  settle();
  scrollToTarget(place.hash, posted);
}

// scrollToTarget restores the scroll position, or goes to the link's anchor, the result of a form, or the end of a live
// session.
function scrollToTarget(hash, posted) {
  const target = byID(hash.slice(1));
  target?.classList.add("target");
  if (history.state) scrollTo(0, history.state.top);
  else if (target) target.scrollIntoView();
  else if (posted) byID("result")?.scrollIntoView({ block: "nearest" });
  else scrollTo(0, document.querySelector("[data-opens-here]") ? document.body.scrollHeight : 0);
  if (target) highlight(target, byID("timeline-bar")?.dataset.find);
  document.querySelector("[autofocus]")?.focus();
}

// highlight marks the text that was searched for in a turn, and brings its first place into view.
function highlight(turn, text) {
  if (!text) return;
  const pattern = new RegExp(text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"), "gi");
  const ranges = [];
  const texts = document.createTreeWalker(turn, NodeFilter.SHOW_TEXT);
  for (let node = texts.nextNode(); node; node = texts.nextNode()) {
    for (const found of node.data.matchAll(pattern)) {
      const range = new Range();
      range.setStart(node, found.index);
      range.setEnd(node, found.index + found[0].length);
      ranges.push(range);
    }
  }
  if (ranges.length === 0) return;
  CSS.highlights?.set("found", new Highlight(...ranges));
  const box = ranges[0].startContainer.parentElement;
  box.closest("details")?.setAttribute("open", "");
  box.scrollTop += ranges[0].getBoundingClientRect().top - box.getBoundingClientRect().top - 40;
  if (!history.state) box.scrollIntoView({ block: "nearest" });
}

// What a person has typed or ticked. The tab's own storage keeps it over other pages and reloads, until they sign out.

function store(key, value) {
  try {
    if (value) sessionStorage.setItem(key, JSON.stringify(value));
    else sessionStorage.removeItem(key);
  } catch {
    toast("The browser has no room to keep what you type, so send or copy it before you leave this page.");
  }
}

const stored = (key) => JSON.parse(sessionStorage.getItem(key));
const fieldsOf = (form) => all("textarea, input", form);
const isChanged = (field) => field.value !== field.defaultValue;
const isEdited = (form) => fieldsOf(form).some(isChanged);

// saveDraft also keeps the hidden fields, which say what version the edits began from. A backtest that has run is kept
// even if it is not edited, since the server may forget it.
function saveDraft(form) {
  const values = Object.fromEntries(fieldsOf(form).map((field) => [field.name, field.value]));
  if (form.dataset.draft) store(form.dataset.draft, (isEdited(form) || "ran" in form.dataset) && values);
}

const restored = new WeakSet();

function restoreDraft(form) {
  restored.add(form);
  const values = stored(form.dataset.draft) ?? {};
  for (const field of fieldsOf(form)) {
    field.value = values[field.name] ?? field.value;
    if (isChanged(field)) field.closest("details")?.setAttribute("open", "");
  }
  saveDraft(form);
}

function discardDraft(form) {
  form.reset();
  saveDraft(form);
}

// decorate brings up to date whatever depends on what is typed or ticked.
function decorate() {
  for (const form of all("form[data-draft]")) {
    if (!restored.has(form)) restoreDraft(form);
    form.toggleAttribute("data-edited", isEdited(form));
  }
  // Once the arguments are edited, disable the buttons that would approve them as the model wrote them.
  for (const box of all(".question [name=args]")) {
    for (const button of all("[data-as-asked]", box.closest(".question"))) button.disabled = isChanged(box);
  }
  for (const gutter of all(".gutter")) numberLines(gutter, gutter.nextElementSibling);
  showTicks();
}

// numberLines also marks the line that the backtest's problem names, while the policy is as it was run.
function numberLines(gutter, box) {
  const count = box.value.split("\n").length;
  while (gutter.childElementCount > count) gutter.lastChild.remove();
  for (let n = gutter.childElementCount + 1; n <= count; n++) gutter.appendChild(document.createElement("span")).textContent = n;
  const wrong = !isChanged(box) && gutter.children[byID("problem")?.textContent.match(/^the policy: .*?line (\d+)/)?.[1] - 1];
  const marked = gutter.querySelector(".bad");
  if (marked !== wrong) marked?.classList.remove("bad");
  if (wrong && marked !== wrong) {
    wrong.classList.add("bad");
    box.scrollTop = wrong.offsetTop - box.clientHeight / 2;
  }
  gutter.scrollTop = box.scrollTop;
}

const ticks = () => stored("ticks") ?? [];

function showTicks() {
  const bar = byID("ticked");
  const ids = ticks();
  if (!bar) return;
  for (const box of all("[data-compares] [name=session]")) box.checked = ids.includes(box.value);
  bar.hidden = ids.length === 0;
  bar.querySelector("span").textContent = ids.length === 2 ? ids.join(" and ") : `${ids[0]} is ticked. Tick one more.`;
  bar.querySelector(".primary").disabled = ids.length < 2;
}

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
    const page = await load(shown, { signal });
    const fates = await loadFates(page, signal);
    if (mine !== refreshes) return; // A later refresh has newer data.
    update(page, fates);
    document.body.classList.remove("offline");
  } catch {
    if (!signal.aborted) document.body.classList.add("offline");
  }
}

function update(page, fates) {
  keepTypedAnswers(page, fates);
  followingEnd(() => {
    morph(byID("page"), page);
    decorate();
    showLiveText();
  });
}

// isLeftOver reports whether a fresh page lacks a call to which the person has typed an answer.
function isLeftOver(card, page) {
  const list = page.querySelector("#questions");
  return list && !list.children.namedItem(card.id) && isEdited(card) && !card.querySelector("[inert]");
}

// loadFates asks what has become of each such call, until that is final.
async function loadFates(page, signal) {
  const cards = all(".question").filter((card) => isLeftOver(card, page) && !card.querySelector("[data-final]"));
  const fateOf = async (card) => [card, (await load(card.dataset.fate, { signal })).querySelector(".fate")];
  return new Map(await Promise.all(cards.map(fateOf)));
}

// keepTypedAnswers puts those calls back into the fresh page, where they show their fate and offer no answer.
function keepTypedAnswers(page, fates) {
  const list = page.querySelector("#questions");
  for (const [i, card] of all(".question").entries()) {
    if (!isLeftOver(card, page)) continue;
    const kept = card.cloneNode(true);
    kept.classList.add("gone");
    if (fates?.get(card)) kept.querySelector(".fate").replaceWith(fates.get(card));
    list.insertBefore(kept, list.children[i] ?? null);
  }
}

// followingEnd makes a change to the page. If the end of a live session was in view, it stays in view.
function followingEnd(change) {
  const before = placesOfButtons();
  const height = document.body.scrollHeight;
  const follows = byID("page").dataset.events && innerHeight + scrollY > height - 80;
  change();
  if (follows && document.body.scrollHeight !== height) scrollTo(0, document.body.scrollHeight);
  if ([...placesOfButtons()].some(([form, place]) => before.get(form) !== place)) settle();
}

let settling;

function settle() {
  clearTimeout(settling);
  document.body.classList.add("settling");
  settling = setTimeout(() => document.body.classList.remove("settling"), settleTime);
}

const seenAt = (form) => form.closest(".question").dataset.seen;

// A new message from the user counts as a move, even if scrolling has kept the buttons where they were.
function placesOfButtons() {
  const placeOf = (form) => `${Math.round(form.getBoundingClientRect().top)} ${seenAt(form)}`;
  return new Map(all(".question .answers").map((form) => [form, placeOf(form)]));
}

// morph updates node to match fresh. It changes only what differs, so whatever is typed, ticked, opened or selected
// stays. An element with an id is matched only with the element of the same id.
function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.hasAttribute("data-own") || node.isEqualNode(fresh)) return; // The script fills in what has data-own.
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
      liveText = "";
      for await (const { id, event, data } of messages(response)) {
        if (event === "delta") appendLiveText(JSON.parse(data));
        if (!id) continue;
        last = id;
        if (JSON.parse(data).kind === "model_asked") liveText = "";
        wake.dispatchEvent(new Event("event"));
      }
    } catch {
      // The loop reconnects, and the next refresh shows whether the server has gone.
    }
  }
}

async function* messages(response) {
  let rest = "";
  for await (const chunk of chunksOf(response)) {
    const whole = (rest + chunk).split("\n\n");
    rest = whole.pop();
    for (const message of whole) yield Object.fromEntries(message.split("\n").map((line) => line.split(/: (.*)/s, 2)));
  }
}

function appendLiveText({ text, reasoning }) {
  if (!reasoning) liveText = (liveText + text.replace(/\p{Bidi_Control}/gu, "\ufffd")).slice(-maxLiveText);
  followingEnd(showLiveText);
}

function showLiveText() {
  const box = byID("draft");
  if (box) box.textContent = liveText;
}

// Sending actions to the API.

// bodyOf builds the request's JSON. Fields that hold JSON go in as they were typed, since parsing would round a long number.
function bodyOf(form, submitter, action) {
  const fields = new FormData(form, submitter);
  if (form.dataset.pair) return pairOf(form.dataset.pair, fields.get("key").trim(), fields.get("value").trim());
  const approves = action.endsWith("/approve");
  if (approves) fields.set("why", form.closest(".question").querySelector("[name=why]").value);
  const members = [...fields].map(([name, value]) => {
    const isJSON = (submitter?.name === name ? submitter : form.elements[name])?.hasAttribute("data-json");
    if (isJSON) JSON.parse(value);
    return `${JSON.stringify(name)}:${isJSON ? value : JSON.stringify(value)}`;
  });
  if (approves) members.push(`"seen":${seenAt(form)}`);
  return `{${members.join(",")}}`;
}

// pairOf builds the JSON that sets one label, or one key of a policy. The latter's value may be a number or an object.
function pairOf(member, key, value) {
  const isJSON = member === "set" && /^(\{|[\d.]+$)/.test(value);
  if (isJSON) JSON.parse(value);
  return `{"${member}":{${JSON.stringify(key)}:${isJSON ? value : JSON.stringify(value)}}}`;
}

// post returns the API's answer, or throws an error that has the API's code.
async function post(action, body, headers) {
  const response = await fetchWithToken(action, { method: "POST", headers: { "Content-Type": "application/json", ...headers }, body });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error.message), { code: answer.error.code });
  return answer;
}

async function act(form, submitter) {
  const question = form.closest(".question");
  if (question?.classList.contains("gone")) return;
  if (submitter?.dataset.confirm && !confirm(submitter.dataset.confirm)) return;
  if (question && document.body.classList.contains("settling")) return toast("The calls have just moved. Look again before you answer.");
  toast("");
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  let body;
  try {
    body = bodyOf(form, submitter, action);
  } catch (error) {
    return toast(`That is not valid JSON, so nothing was sent: ${error.message}`);
  }
  // The same body keeps its idempotency key, so it is safe to send it again after a response was lost.
  if (form.sent?.body !== body) form.sent = { body, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  form.inert = true;
  try {
    const problem = await checkFirst(form);
    const answer = await post(action, body, { "Idempotency-Key": form.sent.key });
    form.sent = null;
    for (const sent of question ? all("form", question) : [form]) discardDraft(sent);
    form.closest("details")?.removeAttribute("open");
    if (problem) toast(problem);
    else if (form.dataset.then) await post(form.dataset.then, "{}");
    if ("opens" in form.dataset) await navigate(`/sessions/${encodeURIComponent(answer.id)}`);
    else await refresh(visit.signal);
  } catch (error) {
    form.inert = false;
    await explain(error, form);
  }
  form.inert = false;
}

// checkFirst asks the server whether a new limit would let the session go on. It throws if the limit is too low, and
// returns any other reason why the session could not.
async function checkFirst(form) {
  if (!form.dataset.check) return "";
  const verdict = (await load(`${form.dataset.check}?${new URLSearchParams(new FormData(form))}`)).querySelector("#verdict");
  if (verdict?.hasAttribute("data-refused")) throw Object.assign(new Error(verdict.textContent), { code: "invalid" });
  return verdict?.textContent;
}

const secretsUnknown =
  "Nothing was recorded, because this agent has secrets that only its own service can mask. Your text is kept, to send through that service.";

async function explain(error, form) {
  if (!error.code) return toast("The server did not answer, so it may or may not have the request. It is safe to send again.");
  toast(error.code === "secrets_unknown" ? secretsUnknown : error.message);
  if (error.code === "changed") await showConflict(form).catch(() => toast(error.message));
  else if (error.code !== "unauthorized") await refresh(visit.signal);
}

// showConflict shows the policy that someone else has amended beside the person's own text, which from then on counts as
// an edit of that policy.
async function showConflict(form) {
  const theirs = (await load(shown)).querySelector("#amend form").elements;
  form.elements.expects.value = theirs.expects.value;
  form.elements.policy.defaultValue = theirs.policy.defaultValue;
  form.querySelector(".conflict pre").textContent = theirs.policy.defaultValue;
  form.querySelector(".conflict").hidden = false;
  form.scrollTop = 0;
  saveDraft(form);
  toast("");
}

// runBacktest hands the form's text on to the page of the new result. The page that it leaves shows its own policy again.
async function runBacktest(form, fields) {
  form.inert = true;
  await navigate(form.getAttribute("action"), { method: "POST", body: fields });
  form.inert = false;
  const next = byID("backtest");
  if ("ran" in form.dataset && next && "ran" in next.dataset && next !== form) discardDraft(form);
}

async function signIn(token) {
  localStorage.setItem("token", token);
  await navigate(location.href, { record: "replaceState" });
  if ("locked" in byID("page").dataset) toast("That token is not this server's.");
}

function signOut() {
  localStorage.removeItem("token");
  sessionStorage.clear();
  navigate("/");
}

addEventListener("storage", ({ key, newValue }) => key === "token" && !newValue && signOut()); // from another tab

addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  event.preventDefault();
  if (form.inert) return;
  const fields = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ""));
  if (form.id === "sign-in") signIn(fields.get("token").trim());
  else if ("api" in form.dataset) act(form, submitter);
  else if ("compares" in form.dataset) navigate(`/diff?${new URLSearchParams(ticks().map((id) => ["session", id]))}`);
  else if (form.method === "post") runBacktest(form, fields);
  else navigate(`${form.getAttribute("action")}?${fields}`);
});

addEventListener("click", (event) => {
  const { target } = event;
  if (target.id === "sign-out") return signOut();
  if (target.matches("#toast button")) return toast("");
  if (target.matches("[type=reset], [data-discards]")) return undo(target);
  for (const menu of all(".menu[open]")) if (!menu.contains(target)) menu.open = false;
  const href = target.closest("a")?.getAttribute("href");
  if (!href || event.button !== 0 || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(href);
});

function undo(button) {
  if (button.closest("#ticked")) store("ticks", null);
  for (const form of button.form ? [button.form] : all("form", button.closest(".question"))) discardDraft(form);
  decorate();
  if ("live" in byID("page").dataset) refresh(visit.signal);
}

addEventListener("input", ({ target }) => {
  if (target.matches("[data-compares] [name=session]")) {
    const others = ticks().filter((id) => id !== target.value);
    store("ticks", target.checked ? [...others, target.value].slice(-2) : others);
  } else if (target.form) {
    saveDraft(target.form);
  }
  decorate();
});

addEventListener("scroll", ({ target }) => target.matches?.(".editor textarea") && numberLines(target.previousElementSibling, target), true);

addEventListener("change", ({ target }) => "submits" in target.dataset && target.form.requestSubmit());

addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target.tagName === "TEXTAREA") target.form.requestSubmit();
});

addEventListener("popstate", begin);

document.addEventListener("visibilitychange", () => {
  if (document.body.hasAttribute("aria-busy")) return;
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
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
    decorate();
    follow(visit.signal);
  }
}

history.scrollRestoration = "manual";
begin();
