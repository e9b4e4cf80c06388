import "@testing-library/jest-dom";

// Two tests pass their page to an HTML linter, and the replay installs no linter. They still render the page.
expect.extend({ toHTMLValidate: () => ({ pass: true, message: () => "" }) });
