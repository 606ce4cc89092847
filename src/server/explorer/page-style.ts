/** The page's own styles, and what it changes of GraphiQL's. */
export const PAGE_STYLE = `
:root { color-scheme: light dark; }
:root:has(body.graphiql-light) { color-scheme: light; }
:root:has(body.graphiql-dark) { color-scheme: dark; }
body { display: flex; flex-direction: column; height: 100dvh; margin: 0; font: 15px/1.5 system-ui, sans-serif; }
/* The dark one is GraphiQL's background. */
body { background: light-dark(#fff, hsl(219 29% 18%)); }
[hidden] { display: none !important; }

#loading, #sign-in { position: fixed; inset: 15vh 0 0; max-width: 38em; margin: 0 auto; padding: 0 1em; overflow: auto; }
#sign-in :is(input, button) { box-sizing: border-box; max-width: 100%; padding: 0.3em 0.6em; font: inherit; }
#sign-in button { margin-top: 0.3em; }
#refusal, #notice { color: light-dark(#b8320f, #ff9a7d); font-weight: 600; }
#account { display: flex; flex-wrap: wrap; gap: 0 1em; justify-content: end; align-items: center; }
#account { padding: 4px 16px; font-size: 13px; overflow-wrap: anywhere; }

#status { display: flex; gap: 1em; align-items: center; min-height: 24px; padding: 0 12px 8px; font-size: 13px; }
#status[data-state="live"] { color: light-dark(#0a7044, #4cd9a0); }
#status[data-state="reconnecting"] { color: light-dark(#9a4d00, #ffcc99); }

#editor { display: flex; flex: 1; min-height: 0; }
#editor .graphiql-container { height: 100%; }
#editor :is(#graphiql-session, .result-window) { min-height: 0; }
/* When a font loads or the window is resized, GraphiQL gives each tab an offset, and it jumps away from a click. */
#editor .graphiql-tab { transform: none !important; }

/* On a phone everything is one column. GraphiQL sets its panes' sizes inline, which only !important overrides. */
@media (max-width: 700px) {
  #editor :is(.graphiql-container, .graphiql-main, #graphiql-session) { flex-direction: column; min-height: 0; }
  #editor .graphiql-sidebar { flex: none; flex-direction: row; width: auto; padding: 0 8px; }
  #editor .graphiql-sessions { min-height: 0; margin: 0 4px; }
  #editor .graphiql-session-header { height: auto; }
  #editor .graphiql-tabs { flex-wrap: wrap; gap: 4px; }
  #editor :is(.graphiql-logo, .graphiql-horizontal-drag-bar) { display: none; }
  #editor :is(.graphiql-editors, .graphiql-response, .graphiql-plugin) { flex: 1 1 0 !important; min-height: 0; }
  #editor .graphiql-query-editor { box-sizing: border-box; min-height: 0; column-gap: 4px; padding: 8px 4px; overflow: hidden; }
  #editor .graphiql-response { padding-top: 8px; }
}
`;
