/**
 * The first click of a double click may start something, or put another button under the pointer. So the second does
 * nothing, except on a button that is meant to be pressed again and again, which says so with `data-repeats`.
 */
export function takeDoubleClicksAsOne(): void {
  function onClick(event: MouseEvent): void {
    const button = (event.target as Element).closest('button, [role="button"]');
    if (event.detail < 2 || !button || button.matches('[data-repeats], .react-flow__controls-button')) return;
    event.preventDefault();
    event.stopPropagation();
  }
  addEventListener('click', onClick, { capture: true });
}
