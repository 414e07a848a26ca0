name: migrate-posts
connections:
  blog: { url: 'http://127.0.0.1:8306' }
nodes:
  - { name: Posts, type: readFile, config: { path: posts.jsonl } }
  - name: Each post
    type: forEach
    config: { sourceArray: '{{ $node["Posts"].result }}', concurrency: 4, errorMode: continue }
    body:
      - name: Author
        type: http
        config: { connection: blog, method: POST, url: /authors, body: { email: '{{ $item.author }}' } }
        settings: { once: { key: '{{ $item.author }}' } }
      - name: Post
        type: http
        config:
          connection: blog
          method: POST
          url: /posts
          body: { title: '{{ $item.title }}', author: '{{ $node["Author"].result.id }}' }
      - name: Each comment
        type: forEach
        config: { sourceArray: '{{ $item.comments }}' }
        body:
          - name: Comment
            type: http
            config:
              connection: blog
              method: POST
              url: /comments
              body: { text: '{{ $item }}', post: '{{ $node["Post"].result.id }}' }
finally:
  - name: Alert
    type: http
    when: '{{ $run.status != "completed" }}'
    config: { connection: blog, method: POST, url: /alerts, body: '{{ $run }}' }
