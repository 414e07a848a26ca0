/** Has the browser ask before it leaves the page, at times when there is work that only the page holds. */
export function askBeforeLeaving(hasUnsavedWork: () => boolean): void {
  addEventListener('beforeunload', (event) => {
    if (hasUnsavedWork()) event.preventDefault();
  });
}
