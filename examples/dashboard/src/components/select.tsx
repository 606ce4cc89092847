interface Props {
  label: string;
  value: string;
  options: { value: string; label?: string }[];
  onChange(value: string): void;
}

/** A value that is not among the options is shown all the same, so that the control never claims another. */
export function Select({ label, value, options, onChange }: Props) {
  const all = options.some((option) => option.value === value) ? options : [...options, { value }];
  return (
    <select aria-label={label} title={label} value={value} onChange={({ target }) => onChange(target.value)}>
      {all.map((option) => (
        <option key={option.value} value={option.value}>
          {option.label ?? option.value}
        </option>
      ))}
    </select>
  );
}
