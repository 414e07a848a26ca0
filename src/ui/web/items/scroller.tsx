import { useEffect, useLayoutEffect, useRef, useState, type ReactNode } from 'react';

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
  /** Draws a header, and the rows at these positions. */
  children(positions: number[]): ReactNode;
}

/** A window on any number of rows of one height. */
export function Scroller({ count, top, onScroll, revealed, children }: ScrollerProps): ReactNode {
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

  return (
    <div ref={box} className="scroller" onScroll={() => onScroll(Math.round(box.current!.scrollTop / step))}>
      <div style={{ height: height + hidden * step }}>
        {children(Array.from({ length: Math.min(fitting, count) }, (_, at) => first + at))}
      </div>
    </div>
  );
}
