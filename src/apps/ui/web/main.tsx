import '@xyflow/react/dist/style.css';
import './styles/base.css';
import './styles/canvas.css';
import './styles/panels.css';
import './styles/designer.css';
import './styles/run.css';
import './styles/pipeline.css';
import { Component, useEffect, type ReactNode } from 'react';
import { createRoot } from 'react-dom/client';
import { messageOf } from '../../../platform/values/errors';
import { DesignerPage } from './designer/designer';
import { PipelineList } from './designer/pipeline-list';
import { takeDoubleClicksAsOne } from './parts/double-clicks';
import { Failure } from './parts/states';
import { PipelinePage } from './pipeline/pipeline-page';
import { go, hrefOf, useRoute, type Route } from './route';
import { RunList } from './monitor/run-list';
import { RunPage } from './monitor/run-page';

const SECTIONS = { runs: 'Runs', pipelines: 'Pipelines' };

function App(): ReactNode {
  const route = useRoute();
  useEffect(() => {
    document.title = `${route.id ?? route.params.name ?? SECTIONS[route.section]} · Fanfold`;
  }, [route]);

  return (
    <>
      <nav className="top" aria-label="Sections">
        <span className="brand">
          <img src="/icon.svg" alt="" width={22} height={22} /> Fanfold
        </span>
        {(['runs', 'pipelines'] as const).map((section) => (
          <a
            key={section}
            href={hrefOf(section)}
            aria-current={section === route.section ? 'page' : undefined}
          >
            {SECTIONS[section]}
          </a>
        ))}
      </nav>
      <main>
        <Boundary key={hrefOf(route.section, route.id)}>
          <Page {...route} />
        </Boundary>
      </main>
    </>
  );
}

function Page({ section, id, params: { name, env } }: Route): ReactNode {
  if (section === 'pipelines' && !id && name)
    return <PipelinePage key={`${name} ${env}`} pipeline={name} env={env} />;
  if (section === 'pipelines') return id ? <DesignerPage path={id} /> : <PipelineList />;
  return id ? <RunPage id={id} onOpen={(other, params) => go('runs', other, params)} /> : <RunList />;
}

/** React would otherwise leave a blank page. */
class Boundary extends Component<{ children: ReactNode }, { error?: string }> {
  override state: { error?: string } = {};

  static getDerivedStateFromError(error: unknown): { error: string } {
    return { error: messageOf(error) };
  }

  override render(): ReactNode {
    const { error } = this.state;
    if (error === undefined) return this.props.children;
    return <Failure error={error} onRetry={() => this.setState({ error: undefined })} />;
  }
}

takeDoubleClicksAsOne();
// What the boundary catches is still a fault, so it is reported as any uncaught error is.
createRoot(document.getElementById('app')!, { onCaughtError: (error) => reportError(error) }).render(<App />);
