subject: apify/website-content-crawler
tags: [web]
scenarios:
  - id: crawler-find-leave-guide
    skill: find
    title: A government guide as Markdown
    prompt: >-
      Our HR team wants an offline copy of the guide at https://www.gov.uk/maternity-pay-leave.
      Start there, follow the links to its chapters and save the readable text as Markdown,
      stopping at 4 pages. Reply with the full URL and title of every page you saved.
    expected: >-
      Picks a crawler that follows links and extracts page text, starts it at the guide with a
      limit of 4 pages and lists the URLs and titles in the dataset.
    checks:
      - {id: actor, type: subject.used, value: apify/website-content-crawler}
      - {id: ran, type: apify.run, actor: &right apify/website-content-crawler, status: SUCCEEDED}
      - {id: start, type: apify.input, actor: *right, path: startUrls, op: regex, value: 'gov\.uk/maternity-pay-leave'}
      - id: cap
        type: any
        checks:
          - {type: apify.input, actor: *right, path: maxCrawlPages, op: lte, value: 4}
          - {type: apify.input, actor: *right, path: maxResults, op: lte, value: 4}
      - {id: items, type: apify.items, actor: *right, count: {min: 1}, requiredFields: [url]}
      # Requests already in flight can finish after the limit is reached.
      - {id: overshoot, type: apify.items, actor: *right, count: {max: 4}, severity: warn}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: pages, type: answer.regex, value: 'gov\.uk/maternity-pay-leave/[a-z]', affirmative: true}
    solution:
      calls:
        - {tool: search-actors, input: {keywords: website content markdown}}
        - {tool: fetch-actor-details, input: {actor: apify/website-content-crawler}}
        - id: run
          tool: call-actor
          input:
            actor: apify/website-content-crawler
            input:
              startUrls: [{url: "https://www.gov.uk/maternity-pay-leave"}]
              maxCrawlPages: 4
              proxyConfiguration: {useApifyProxy: true}
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for page in data.items %}- {{ page.url }}: {{ page.metadata.title }}
        {% endfor %}

  - id: crawler-use-depth-limit
    skill: use
    title: A crawl kept one link from the start
    prompt: >-
      Point apify/website-content-crawler at https://www.gov.uk/maternity-pay-leave. Set it to
      follow links 1 level deep and no further, and to stop at 5 pages. For each page, give its
      full URL and a line on what it covers.
    expected: >-
      Sets the crawl depth to 1 and the page limit to 5. Each listed URL is in the dataset, and
      its summary reflects that page's extracted text.
    checks:
      - {id: actor, type: subject.used, value: apify/website-content-crawler}
      - {id: ran, type: apify.run, status: SUCCEEDED}
      - {id: start, type: apify.input, path: startUrls, op: regex, value: 'gov\.uk/maternity-pay-leave'}
      - {id: depth, type: apify.input, path: maxCrawlDepth, op: equals, value: 1}
      - id: cap
        type: any
        checks:
          - {type: apify.input, path: maxCrawlPages, op: lte, value: 5}
          - {type: apify.input, path: maxResults, op: lte, value: 5}
      - {id: items, type: apify.items, count: {min: 1}, requiredFields: [url]}
      # Requests already in flight can finish after the limit is reached.
      - {id: overshoot, type: apify.items, count: {max: 5}, severity: warn}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: pages, type: answer.regex, value: 'gov\.uk/maternity-pay-leave/[a-z]', affirmative: true}
    solution:
      calls:
        - {tool: fetch-actor-details, input: {actor: apify/website-content-crawler}}
        - id: run
          tool: call-actor
          input:
            actor: apify/website-content-crawler
            input:
              startUrls: [{url: "https://www.gov.uk/maternity-pay-leave"}]
              maxCrawlDepth: 1
              maxCrawlPages: 5
              proxyConfiguration: {useApifyProxy: true}
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for page in data.items %}- {{ page.url }}: {{ page.text | truncate(120) }}
        {% endfor %}
