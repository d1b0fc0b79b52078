// Every page works without this script, but for live output and refreshing.

const refreshMilliseconds = 5000;
const mostLiveCharacters = 200_000;
const enoughRows = 50;
const mostSearchSteps = 100;

/**
 * Fetches a region of a page. A sign-in that has ended leads to the form.
 * @param {string} url
 * @param {string} selector
 */
async function fetchRegion(url, selector) {
  const response = await fetch(url).catch(() => null);
  if (response?.redirected) location.reload();
  const html = (await response?.text().catch(() => null)) ?? "";
  return new DOMParser().parseFromString(html, "text/html").querySelector(selector);
}

/**
 * Goes on with a search that stopped before its page was full.
 * @param {Element} region
 */
async function searchOn(region) {
  const first = !region.querySelector("[data-later]");
  for (let step = 0; step < mostSearchSteps; step++) {
    const [link, rows] = [region.querySelector("[data-short]"), region.querySelector("tbody")];
    if (!(link instanceof HTMLAnchorElement) || (rows?.children.length ?? 0) >= enoughRows) return;
    const status = region.querySelector(".pager p");
    status?.replaceChildren("Searching older executions…");
    const fresh = await fetchRegion(link.href, "[data-results]");
    const pager = fresh?.querySelector(".pager");
    if (!fresh || !pager || fresh.querySelector("[role=alert]")) return status?.replaceChildren("The search was interrupted.");
    if (first) for (const later of fresh.querySelectorAll("[data-later]")) later.remove();
    if (rows) {
      rows.append(...fresh.querySelectorAll("tbody tr"));
      link.parentElement?.replaceWith(pager);
    } else region.replaceChildren(...fresh.childNodes);
  }
}

/**
 * Replaces a region with its newest form, while the page is in view.
 * @param {Element} region
 * @param {HTMLInputElement} wanted
 */
async function refresh(region, wanted) {
  const undisturbed = () => !region.contains(document.activeElement) && !getSelection()?.toString();
  if (wanted.checked && !document.hidden && undisturbed()) {
    const fresh = await fetchRegion(location.href, "[data-refresh]");
    if (fresh) region.replaceChildren(...fresh.childNodes);
    wanted.nextSibling?.replaceWith(fresh ? " Live" : " Out of date: trying again");
  }
  setTimeout(refresh, refreshMilliseconds, region, wanted);
}

/**
 * Shows the end of a job's output as it comes, and then the page with its result.
 * @param {string} url
 * @param {Element} output
 * @param {Element} status
 */
function follow(url, output, status) {
  const source = new EventSource(url);
  /** @type {{stream: string, text: string}[]} */
  const pieces = [];
  let characters = 0;
  let cut = false;
  let drawing = false;

  const draw = () => {
    const atEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 8;
    const spans = pieces.map((piece) =>
      Object.assign(document.createElement("span"), { className: piece.stream, textContent: piece.text }),
    );
    output.replaceChildren(...spans);
    if (atEnd) output.scrollTop = output.scrollHeight;
    status.textContent = cut ? "Only the end, until it has finished" : "Following";
    const state = document.getElementById("state");
    if (state) Object.assign(state, { className: "pill busy", textContent: "Running" });
    drawing = false;
  };
  const giveUp = () => {
    source.close();
    status.textContent = "No longer following: reload the page";
  };

  source.addEventListener("message", (event) => {
    const piece = JSON.parse(event.data);
    const last = pieces.at(-1);
    if (last && last.stream === piece.stream) last.text += piece.text;
    else pieces.push(piece);
    characters += piece.text.length;
    while (characters > mostLiveCharacters) {
      const dropped = Math.min(pieces[0].text.length, characters - mostLiveCharacters);
      pieces[0].text = pieces[0].text.slice(dropped);
      if (!pieces[0].text) pieces.shift();
      characters -= dropped;
      cut = true;
    }
    if (!drawing) setTimeout(draw, 100);
    drawing = true;
  });
  source.addEventListener("end", () => {
    source.close();
    // A reload would lose what has been typed since.
    if ([...document.querySelectorAll("textarea")].every((field) => field.value === field.defaultValue)) location.reload();
    else status.textContent = "It has ended";
  });
  // Or the reload could overtake a form that is on its way, such as the one that cancels.
  addEventListener("submit", () => source.close());
  source.addEventListener("broken", giveUp);
  source.addEventListener("error", () => source.readyState === EventSource.CLOSED && giveUp());
}

const region = document.querySelector("[data-refresh]");
const wanted = document.getElementById("refreshing");
if (region && wanted instanceof HTMLInputElement) {
  wanted.parentElement?.removeAttribute("hidden");
  setTimeout(refresh, refreshMilliseconds, region, wanted);
}

for (const results of document.querySelectorAll("[data-results]")) searchOn(results);

for (const panel of document.querySelectorAll("[data-live]")) {
  const [output, status] = [panel.querySelector("pre"), panel.querySelector("[role=status]")];
  if (output && status) follow(panel.getAttribute("data-live") ?? "", output, status);
}

// An address that is passed on should say only what was asked for.
document.querySelector(".filter form")?.addEventListener("formdata", (event) => {
  const { formData } = /** @type {FormDataEvent} */ (event);
  for (const name of [...formData.keys()]) if (formData.getAll(name).every((value) => value === "")) formData.delete(name);
});

if (matchMedia("(width < 760px)").matches) document.querySelector("[data-folds]")?.removeAttribute("open");

const editor = document.querySelector("form.editor");
if (editor instanceof HTMLFormElement) {
  editor.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && editor.requestSubmit());
}
