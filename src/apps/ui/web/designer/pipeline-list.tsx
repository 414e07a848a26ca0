import { useState, type ReactNode, type SubmitEvent } from 'react';
import type { PipelineListing } from '../../api';
import { Banner, Empty, Loaded } from '../parts/states';
import { act, urlOf, useAction, useResource } from '../requests';
import { go, hrefOf, hrefOfPipeline } from '../route';
import { hasUnsavedWork } from './session';

export function PipelineList(): ReactNode {
  const listing = useResource<PipelineListing>(urlOf('files'));
  const [name, setName] = useState('');
  const action = useAction();
  function create(event: SubmitEvent): void {
    event.preventDefault();
    const path = /\.(ya?ml|json)$/i.test(name.trim()) ? name.trim() : `${name.trim()}.yaml`;
    action.run(async () => {
      await act('files', { path });
      go('pipelines', path);
    });
  }

  return (
    <div className="page">
      <header>
        <h1>Pipelines</h1>
        <form className="buttons" onSubmit={create}>
          <input
            aria-label="New file"
            placeholder="orders.yaml"
            required
            pattern=".*\S.*"
            value={name}
            onChange={(event) => setName(event.target.value)}
          />
          <button className="primary" {...action.button()}>
            New pipeline
          </button>
        </form>
      </header>
      {action.error && <Banner>{action.error.message}</Banner>}
      <Loaded from={listing}>
        {({ root, files }) =>
          files.length ? (
            <table className="list">
              <thead>
                <tr>
                  <th>File in {root}</th>
                  <th>Pipeline</th>
                </tr>
              </thead>
              <tbody>
                {files.map((file) => (
                  <tr key={file.path}>
                    <td>
                      <a href={hrefOf('pipelines', file.path)}>{file.path}</a>
                      {hasUnsavedWork(file.path) && <small className="warn">Unsaved changes</small>}
                    </td>
                    <td className="nowrap">
                      {file.name && (
                        <a href={hrefOfPipeline(file.name)} title="Its runs, state and memory">
                          {file.name}
                        </a>
                      )}
                    </td>
                  </tr>
                ))}
              </tbody>
            </table>
          ) : (
            <Empty title="No pipelines here">
              There is no pipeline file in <code>{root}</code>. Name a new one above, or start the app with
              another <code>--root</code>.
            </Empty>
          )
        }
      </Loaded>
    </div>
  );
}
