/** An item's indexes from the outermost loop in, spelled as in error messages: `8.3`. Undefined for any other text. */
export function pathOf(text = ''): number[] | undefined {
  const index = /^(0|[1-9]\d{0,2}(,\d{3})+|[1-9]\d{0,8})$/;
  const parts = text.trim().split('.');
  return parts.every((part) => index.test(part))
    ? parts.map((part) => Number(part.replaceAll(',', '')))
    : undefined;
}
