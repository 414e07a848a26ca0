import { useEffect, useState, type ReactNode } from 'react';
import { show, useRoute, type Params } from '../route';

const PAUSE_MS = 300;

interface SearchBoxProps {
  label: string;
  placeholder?: string;
  /** The parameters that a new search changes besides `search`. */
  also?: Params;
}

/** Puts its text into the URL at each pause. One step Back undoes the whole search. */
export function SearchBox({ label, placeholder = label, also }: SearchBoxProps): ReactNode {
  const { search = '' } = useRoute().params;
  const [typed, setTyped] = useState<string>();
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => {
      show({ search: typed, ...also }, search !== '' && typed !== '');
      setTyped(undefined);
    }, PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <input
      type="search"
      aria-label={label}
      aria-busy={typed !== undefined}
      placeholder={placeholder}
      value={typed ?? search}
      onChange={(event) => setTyped(event.target.value)}
    />
  );
}
