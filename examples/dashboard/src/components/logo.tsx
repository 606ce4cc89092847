export function Logo() {
  return (
    <span className="logo">
      <svg viewBox="0 0 24 24" aria-hidden="true">
        <circle cx="12" cy="12" r="7" />
        <path d="M1 18c8 0 14-12 22-12" />
      </svg>
      Fairlead
    </span>
  );
}
