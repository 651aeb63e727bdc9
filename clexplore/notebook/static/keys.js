// Sends the arrow keys that are pressed in an explorer to Python. Up and down are the listings'.
const KEYS = { ArrowLeft: -1, ArrowRight: 1 };
const TAKES_KEYS = "input, select, textarea, [role=slider], [role=tab]";

function render({ model, el }) {
  const explorerOf = (event) => {
    const explorer = event.target.closest?.(".cx-explorer");
    return explorer?.contains(el) ? explorer : null;
  };

  const makeFocusable = (event) => explorerOf(event)?.setAttribute("tabindex", "-1");

  const send = (event) => {
    const isPlain = !(event.altKey || event.ctrlKey || event.metaKey);
    if (!(event.key in KEYS && isPlain && explorerOf(event)) || event.target.closest(TAKES_KEYS)) {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
    model.send({ step: KEYS[event.key], shift: event.shiftKey });
  };

  // The window hears of a key before the notebook does, which would move to another cell.
  const listening = new AbortController();
  const early = { capture: true, signal: listening.signal };
  window.addEventListener("pointerdown", makeFocusable, early);
  window.addEventListener("keydown", send, early);
  return () => listening.abort();
}

export default { render };
