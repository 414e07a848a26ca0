import Module from 'node:module';

// From Node 22.8 on. It serves only the modules that are loaded after this one.
(Module as { enableCompileCache?(): unknown }).enableCompileCache?.();
