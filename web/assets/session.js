// Sends a visitor to sign in, without losing what they were doing.

import { saveDrafts } from "./drafts.js";
import { visitor } from "./page.js";

export const isSignedIn = () => visitor !== undefined;

/** @param {{again?: boolean}} [options] With `again`, someone who is signed in must show once more who they are. */
export function signIn({ again = false } = {}) {
  saveDrafts();
  location.assign(`/sign-in?${again ? "again=1&" : ""}next=${encodeURIComponent(location.pathname + location.search)}`);
}
