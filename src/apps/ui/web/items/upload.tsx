import { useRef, type ChangeEvent, type ReactNode } from 'react';
import type { Json } from '../../../../platform/values/value';
import type { RunModel } from '../monitor/run-model';
import { post } from '../requests';
import { correctionsOf } from './corrections';

/** Reads an edited file of failures into the page's corrections. Nothing is sent before Retry. */
export function Upload({ run }: { run: RunModel }): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  const { id } = run.report;
  const { action } = run.controls;
  function upload({ target }: ChangeEvent<HTMLInputElement>): void {
    const file = target.files?.[0];
    if (!file) return;
    action.run(async () => {
      // The same file must be able to come again, once it has been mended.
      const base64 = await base64Of(file).finally(() => (target.value = ''));
      const items = await post<Record<string, Json>>('run/corrections', { id, name: file.name, base64 });
      correctionsOf(id).takeFile(file.name, items);
    }, 'upload');
  }
  return (
    <>
      <button className="link" {...action.button('upload')} onClick={() => input.current!.click()}>
        Upload corrections
      </button>
      <input ref={input} hidden type="file" accept=".csv,.jsonl,.ndjson,.txt" onChange={upload} />
    </>
  );
}

/** The bytes go as they are, since the browser would hide a wrong encoding behind U+FFFD. */
function base64Of(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).split(',').slice(1).at(-1) ?? '');
    reader.onerror = () => reject(reader.error!);
    reader.readAsDataURL(file);
  });
}
