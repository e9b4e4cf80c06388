import React from "react";

import { render } from "@testing-library/react";

export function renderApp(example: React.ReactElement) {
  return render(<div role="app">{example}</div>);
}
