// JupyterLab never falls back from a widget that has no kernel behind it: it shows an error.
// So this output, which follows the widget's, shows the static view unless the widget is alive.
// The notebook gives it `element`, and Python gives it `html`.
const DEAD = ".jp-OutputArea-child:not(:has(.cx, .jp-RenderedHTML))";

element.innerHTML = `<style>
  .cx-saved { display: none; }
  ${DEAD} + * .cx-saved { display: block; font-family: var(--jp-content-font-family); }
  ${DEAD}:has(+ * .cx-saved) { display: none; }
</style><div class="cx-saved jp-RenderedHTMLCommon">${html}</div>`;
