import { useEffect, useLayoutEffect, useRef, useState, type KeyboardEvent, type ReactNode } from 'react';

/** As in the style sheet. */
const ROW_HEIGHT = 28;
/** Browsers cap an element's height, so beyond this a pixel of scrolling stands for more than a pixel of rows. */
const TALLEST = 10_000_000;

interface ScrollerProps {
  count: number;
  /** The first row in view. */
  top: number;
  onScroll(top: number): void;
  /** A row that is brought into view whenever this changes. */
  revealed?: number;
  /** An arrow key asks for the row before or after that one. */
  onStep(by: number): void;
  /** Draws a header, and the rows at these positions. */
  children(positions: number[]): ReactNode;
}

/** A window on any number of rows of one height. */
export function Scroller({ count, top, onScroll, revealed, onStep, children }: ScrollerProps): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  const [height, setHeight] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => setHeight(box.current?.clientHeight ?? 0));
    observer.observe(box.current!);
    return () => observer.disconnect();
  }, []);

  const fitting = Math.max(1, Math.floor(height / ROW_HEIGHT) - 1);
  const hidden = Math.max(0, count - fitting);
  const step = Math.min(ROW_HEIGHT, TALLEST / hidden);
  const first = Math.min(top, hidden);
  useEffect(() => {
    if (revealed === undefined || !height || (revealed >= first && revealed < first + fitting)) return;
    box.current!.scrollTop = Math.max(0, revealed - Math.floor(fitting / 2)) * step;
  }, [revealed, height > 0]);

  function onKeyDown(event: KeyboardEvent): void {
    const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!by) return;
    event.preventDefault();
    // The row that has the focus may leave the window.
    box.current!.focus();
    onStep(by);
  }

  return (
    <div
      ref={box}
      className="scroller"
      tabIndex={0}
      onKeyDown={onKeyDown}
      onScroll={() => onScroll(Math.round(box.current!.scrollTop / step))}
    >
      <div style={{ height: height + hidden * step }}>
        {children(Array.from({ length: Math.min(fitting, count) }, (_, at) => first + at))}
      </div>
    </div>
  );
}
